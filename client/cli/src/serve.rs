//! `subtarget serve`.

mod cas;
mod setup;

use std::fs::File;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::process::ExitCode;
use std::time::Duration;

use bytesize::ByteSize;
use subtarget_proto::text;
use subtarget_server::{Config, Limits, Server, SharedConfig, TlsFiles};
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::filter::{LevelFilter, Targets};

use setup::LogFormat;

const BAD_USAGE: u8 = 2;
const MAX_PASSWORD_FILE_BYTES: u64 = 1 << 20;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The address to serve gRPC on
    #[arg(long, env = "SUBTARGET_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:50051", value_parser = address)]
    listen: SocketAddr,
    /// The store's directory, made if it does not exist
    #[arg(
        long,
        env = "SUBTARGET_DATA_DIR",
        value_name = "DIR",
        default_value = "subtarget-data"
    )]
    data_dir: PathBuf,
    /// The most that the store may take on disk
    #[arg(long, env = "SUBTARGET_MAX_DISK", value_name = "SIZE", default_value = "10GiB", value_parser = size::<{ 16 << 20 }>)]
    max_disk: u64,
    /// The most memory that the process may take
    #[arg(long, env = "SUBTARGET_MAX_MEMORY", value_name = "SIZE", default_value = "1GiB", value_parser = size::<{ 64 << 20 }>)]
    max_memory: u64,
    #[command(flatten, next_help_heading = "Shared cache")]
    shared: SharedOptions,
    #[command(flatten, next_help_heading = "Remote Execution CAS")]
    cas: cas::Options,
    #[command(flatten, next_help_heading = "Security")]
    security: SecurityOptions,
    #[command(flatten, next_help_heading = "Limits")]
    limits: LimitOptions,
    #[command(flatten, next_help_heading = "Monitoring")]
    monitoring: MonitoringOptions,
}

#[derive(clap::Args)]
struct SharedOptions {
    /// Share entries through Valkey or Redis: redis://HOST:PORT, or rediss://… for TLS
    #[arg(
        long,
        env = "SUBTARGET_SHARED_CACHE",
        value_name = "URL",
        hide_env_values = true
    )]
    shared_cache: Option<String>,
    /// A file that holds its password
    #[arg(
        long,
        env = "SUBTARGET_SHARED_CACHE_PASSWORD_FILE",
        value_name = "FILE",
        requires = "shared_cache"
    )]
    shared_cache_password_file: Option<PathBuf>,
    /// PEM certificates to trust for it, instead of the system's
    #[arg(
        long,
        env = "SUBTARGET_SHARED_CACHE_CA",
        value_name = "FILE",
        requires = "shared_cache"
    )]
    shared_cache_ca: Option<PathBuf>,
    /// The PEM certificate to show to it, which it asks for by default with TLS
    #[arg(long, env = "SUBTARGET_SHARED_CACHE_CERT", value_name = "FILE", requires_all = ["shared_cache", "shared_cache_key"])]
    shared_cache_cert: Option<PathBuf>,
    /// The PEM key of that certificate
    #[arg(
        long,
        env = "SUBTARGET_SHARED_CACHE_KEY",
        value_name = "FILE",
        requires = "shared_cache_cert"
    )]
    shared_cache_key: Option<PathBuf>,
    /// How long it keeps an unused entry
    #[arg(long, env = "SUBTARGET_SHARED_CACHE_EXPIRY", value_name = "TIME", default_value = "7d", value_parser = period)]
    shared_cache_expiry: Duration,
    /// How long it may take to answer a ping before it counts as down
    #[arg(long, env = "SUBTARGET_SHARED_CACHE_TIMEOUT", value_name = "TIME", default_value = "500ms", value_parser = period)]
    shared_cache_timeout: Duration,
}

#[derive(clap::Args)]
struct SecurityOptions {
    /// Listen beyond loopback without tokens or client certificates
    #[arg(long, env = "SUBTARGET_ALLOW_ANONYMOUS", value_parser = clap::builder::BoolishValueParser::new())]
    allow_anonymous: bool,
    /// Workers' bearer tokens, one a line; read again when it changes
    #[arg(long, env = "SUBTARGET_TOKEN_FILE", value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Tokens that may also read statistics and purge
    #[arg(long, env = "SUBTARGET_ADMIN_TOKEN_FILE", value_name = "FILE")]
    admin_token_file: Option<PathBuf>,
    /// The server's PEM certificate chain; read again when it changes
    #[arg(
        long,
        env = "SUBTARGET_TLS_CERT",
        value_name = "FILE",
        requires = "tls_key"
    )]
    tls_cert: Option<PathBuf>,
    /// The server's PEM private key
    #[arg(
        long,
        env = "SUBTARGET_TLS_KEY",
        value_name = "FILE",
        requires = "tls_cert"
    )]
    tls_key: Option<PathBuf>,
    /// Demand client certificates from this PEM authority
    #[arg(
        long,
        env = "SUBTARGET_TLS_CLIENT_CA",
        value_name = "FILE",
        requires = "tls_cert"
    )]
    tls_client_ca: Option<PathBuf>,
}

#[derive(clap::Args)]
struct LimitOptions {
    /// One request or response; a quarter of --max-memory also bounds it
    #[arg(long, env = "SUBTARGET_MAX_MESSAGE", value_name = "SIZE", default_value = "64MiB", value_parser = size::<{ 1 << 20 }>)]
    max_message: u64,
    /// One uploaded file, and all that are spooled to disk at once
    #[arg(long, env = "SUBTARGET_MAX_FILE", value_name = "SIZE", default_value = "2GiB", value_parser = size::<1>)]
    max_file: u64,
    /// Modules, digests or names in one request
    #[arg(long, env = "SUBTARGET_MAX_ENTRIES", value_name = "N", default_value_t = 200_000, value_parser = clap::value_parser!(u32).range(1..))]
    max_entries: u32,
    /// Nesting of metadata, and of types written as text
    #[arg(long, env = "SUBTARGET_MAX_NESTING", value_name = "N", default_value_t = 256, value_parser = clap::value_parser!(u16).range(8..=1024))]
    max_nesting: u16,
    /// Small calls in progress; separately, uploads, and streams
    #[arg(long, env = "SUBTARGET_MAX_CALLS", value_name = "N", default_value_t = 2048, value_parser = clap::value_parser!(u32).range(1..))]
    max_calls: u32,
    /// The deadline of a call
    #[arg(long, env = "SUBTARGET_CALL_TIMEOUT", value_name = "TIME", default_value = "2m", value_parser = period)]
    call_timeout: Duration,
    /// How long a caller may stop sending or reading in the middle of a call
    #[arg(long, env = "SUBTARGET_STALL_TIMEOUT", value_name = "TIME", default_value = "30s", value_parser = period)]
    stall_timeout: Duration,
}

#[derive(clap::Args)]
struct MonitoringOptions {
    /// Serve Prometheus metrics at http://ADDR/metrics
    #[arg(long, env = "SUBTARGET_METRICS_LISTEN", value_name = "ADDR", value_parser = address)]
    metrics_listen: Option<SocketAddr>,
    /// How long health is NOT_SERVING after SIGTERM before calls are turned away
    #[arg(long, env = "SUBTARGET_DRAIN_DELAY", value_name = "TIME", default_value = "0s", value_parser = humantime::parse_duration)]
    drain_delay: Duration,
    /// What to log: a level, or directives such as info,subtarget_server=debug for every call
    #[arg(long, env = "SUBTARGET_LOG", value_name = "FILTER", default_value = "info", value_parser = log_filter)]
    log: Targets,
    /// How to write the log to standard error
    #[arg(
        long,
        env = "SUBTARGET_LOG_FORMAT",
        value_name = "FORMAT",
        default_value = "text"
    )]
    log_format: LogFormat,
}

fn address(text: &str) -> Result<SocketAddr, String> {
    let resolved = std::net::ToSocketAddrs::to_socket_addrs(text);
    let first = resolved.ok().and_then(|mut addresses| addresses.next());
    first.ok_or_else(|| "expected HOST:PORT, such as 0.0.0.0:50051".into())
}

fn size<const LEAST: u64>(text: &str) -> Result<u64, String> {
    let ByteSize(bytes) = text
        .parse()
        .or(Err("expected a size, such as 512MiB or 10GB"))?;
    if bytes < LEAST {
        return Err(format!("the least is {}", ByteSize(LEAST)));
    }
    Ok(bytes)
}

fn period(text: &str) -> Result<Duration, String> {
    match humantime::parse_duration(text) {
        Ok(Duration::ZERO) => Err("it must be more than zero".into()),
        parsed => parsed.map_err(|error| error.to_string()),
    }
}

fn log_filter(text: &str) -> Result<Targets, String> {
    // To tracing a bare word is a module, so a misspelt level would silence the log.
    for word in text.split(',').filter(|word| !word.contains('=')) {
        word.parse::<LevelFilter>()
            .map_err(|error| error.to_string())?;
    }
    text.parse::<Targets>().map_err(|error| error.to_string())
}

impl Options {
    fn config(self) -> Result<Config, String> {
        let Self {
            security,
            limits,
            monitoring,
            ..
        } = self;
        let tls = security.tls_cert.zip(security.tls_key);
        Ok(Config {
            listen: self.listen,
            data_dir: self.data_dir,
            max_disk: self.max_disk,
            max_memory: self.max_memory,
            shared_cache: self.shared.config()?,
            cas: self.cas.config(),
            metrics_listen: monitoring.metrics_listen,
            allow_anonymous: security.allow_anonymous,
            token_file: security.token_file,
            admin_token_file: security.admin_token_file,
            tls: tls.map(|(certificate, key)| TlsFiles {
                certificate,
                key,
                client_ca: security.tls_client_ca,
            }),
            drain_delay: monitoring.drain_delay,
            limits: Limits {
                // gRPC cannot frame more.
                max_message: limits.max_message.min(u32::MAX.into()),
                max_file: limits.max_file,
                max_entries: limits.max_entries as usize,
                max_nesting: limits.max_nesting.into(),
                max_calls: limits.max_calls as usize,
                call_timeout: limits.call_timeout,
                stall_timeout: limits.stall_timeout,
            },
        })
    }
}

impl SharedOptions {
    fn config(self) -> Result<Option<SharedConfig>, String> {
        let Some(url) = self.shared_cache else {
            return Ok(None);
        };
        let text_of = |path: &Path| text::read(File::open(path)?, MAX_PASSWORD_FILE_BYTES);
        let read = |path: PathBuf| match text_of(&path) {
            Ok(text) => Ok(String::from_utf8_lossy(&text).trim().to_owned()),
            Err(error) => Err(format!("{}: {error}", path.display())),
        };
        let identity = self.shared_cache_cert.zip(self.shared_cache_key);
        Ok(Some(SharedConfig {
            url,
            ca_file: self.shared_cache_ca,
            identity: identity
                .map(|(certificate, key)| subtarget_server::IdentityFiles { certificate, key }),
            password: self.shared_cache_password_file.map(read).transpose()?,
            expiry: self.shared_cache_expiry,
            timeout: self.shared_cache_timeout,
        }))
    }
}

pub(crate) fn run(options: Options) -> ExitCode {
    let monitoring = &options.monitoring;
    let _log = setup::start_logging(monitoring.log.clone(), monitoring.log_format);
    setup::raise_descriptor_limit();
    setup::give_memory_back_promptly(options.max_memory);
    let served = options.config().and_then(|config| {
        let runtime = setup::runtime().map_err(|error| error.to_string())?;
        let served = runtime.block_on(serve(config));
        // The store is flushed; a parse that outlasted the drain need not be waited for.
        runtime.shutdown_background();
        served.map_err(|error| error.to_string())
    });
    match served {
        Ok(()) => ExitCode::SUCCESS,
        Err(cause) => {
            tracing::error!("cannot start: {cause}");
            ExitCode::from(BAD_USAGE)
        }
    }
}

async fn serve(config: Config) -> Result<(), Box<dyn std::error::Error>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let data_dir = config.data_dir.clone();
    let mut stop = pin!(async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    });
    let server = tokio::select! {
        started = Server::start(config) => started?,
        // A migration can take minutes, and the next start goes on with it.
        () = &mut stop => return Ok(()),
    };
    tracing::info!(
        address = %server.address(),
        metrics = server.metrics_address().map(tracing::field::display),
        data_dir = %data_dir.display(),
        version = env!("CARGO_PKG_VERSION"),
        "listening"
    );
    stop.await;
    tracing::info!("draining");
    server.stop().await;
    tracing::info!("stopped");
    Ok(())
}
