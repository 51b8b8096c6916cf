//! The options of `serve` for a farm's CAS.

use std::path::PathBuf;
use std::time::Duration;

use subtarget_server::CasConfig;

#[derive(clap::Args)]
#[group(id = "cas-options")]
pub(super) struct Options {
    /// Fetch unknown SHA-256 digests from this store: grpc://HOST:PORT, or grpcs://… for TLS
    #[arg(
        long,
        env = "SUBTARGET_CAS",
        value_name = "URL",
        hide_env_values = true
    )]
    cas: Option<String>,
    /// Its instance name
    #[arg(
        long,
        env = "SUBTARGET_CAS_INSTANCE",
        value_name = "NAME",
        requires = "cas"
    )]
    cas_instance: Option<String>,
    /// Headers for it, one NAME: VALUE a line; read again when it changes
    #[arg(
        long,
        env = "SUBTARGET_CAS_HEADER_FILE",
        value_name = "FILE",
        requires = "cas"
    )]
    cas_header_file: Option<PathBuf>,
    /// PEM certificates to trust for it, instead of the system's
    #[arg(long, env = "SUBTARGET_CAS_CA", value_name = "FILE", requires = "cas")]
    cas_ca: Option<PathBuf>,
    /// The PEM certificate to show it
    #[arg(long, env = "SUBTARGET_CAS_CERT", value_name = "FILE", requires_all = ["cas", "cas_key"])]
    cas_cert: Option<PathBuf>,
    /// The PEM key of that certificate
    #[arg(
        long,
        env = "SUBTARGET_CAS_KEY",
        value_name = "FILE",
        requires = "cas_cert"
    )]
    cas_key: Option<PathBuf>,
    /// How long it may take over one message
    #[arg(long, env = "SUBTARGET_CAS_TIMEOUT", value_name = "TIME", default_value = "5s", value_parser = super::period)]
    cas_timeout: Duration,
}

impl Options {
    pub(super) fn config(self) -> Option<CasConfig> {
        Some(CasConfig {
            url: self.cas?,
            instance_name: self.cas_instance.unwrap_or_default(),
            header_file: self.cas_header_file,
            ca_file: self.cas_ca,
            identity_files: self.cas_cert.zip(self.cas_key),
            timeout: self.cas_timeout,
        })
    }
}
