//! Who gets in.

use std::net::TcpListener;

use subtarget_client::{Builder, Client, Error, v1};
use subtarget_testkit::{Authority, Identity, Port, eventually};
use tonic::Code::{self, Ok as Allowed, PermissionDenied, Unauthenticated};

use crate::replica::{Home, Replica};
use crate::work::{Have, try_merge};

const TOKENS: &str = "--token-file workers --admin-token-file admins";

fn home_with_tokens() -> Home {
    let home = Home::new();
    home.write("workers", "worker-s3cret\nsecond-s3cret\n");
    home.write("admins", "admin-s3cret\n");
    home
}

fn bearer(replica: &Replica, token: Option<&str>) -> Client {
    replica.client_with(|builder| token.into_iter().fold(builder, Builder::token))
}

fn code<T>(outcome: Result<T, Error>) -> Code {
    match outcome {
        Ok(_) => Allowed,
        Err(Error::Refused(status)) => status.code(),
        Err(error) => panic!("{error}"),
    }
}

async fn work(client: &Client) -> Code {
    code(try_merge(client, 0..2, Have::Contents).await)
}

/// Expects the outcomes of a worker's calls and of an administrator's. Health is open to all.
async fn check(replica: &Replica, token: Option<&str>, as_worker: Code, as_admin: Code) {
    let client = bearer(replica, token);
    let streamed = client
        .query_many(vec![v1::FindMissingModulesRequest::default()])
        .await;
    assert_eq!(
        [work(&client).await, code(streamed)],
        [as_worker; 2],
        "{token:?}"
    );
    let purged = client
        .purge(v1::PurgeRequest {
            everything: true,
            ..Default::default()
        })
        .await;
    assert_eq!(
        [code(client.stats().await), code(purged)],
        [as_admin; 2],
        "{token:?}"
    );
    assert!(client.health().await.unwrap());
}

#[tokio::test]
async fn each_token_opens_only_its_own_doors() {
    let replica = home_with_tokens().serve(TOKENS).await;
    check(&replica, None, Unauthenticated, Unauthenticated).await;
    check(&replica, Some("wrong"), Unauthenticated, Unauthenticated).await;
    check(
        &replica,
        Some("worker-s3cre"),
        Unauthenticated,
        Unauthenticated,
    )
    .await;
    check(&replica, Some("worker-s3cret"), Allowed, PermissionDenied).await;
    check(&replica, Some("second-s3cret"), Allowed, PermissionDenied).await;
    check(&replica, Some("admin-s3cret"), Allowed, Allowed).await;

    let upload = replica
        .stub()
        .await
        .upload_modules(tokio_stream::empty())
        .await;
    assert_eq!(upload.unwrap_err().code(), Unauthenticated);
}

#[tokio::test]
async fn without_an_admin_file_only_a_private_server_has_administrators() {
    check(&Home::new().serve("").await, None, Allowed, Allowed).await;
    let guarded = home_with_tokens().serve("--token-file workers").await;
    check(&guarded, Some("worker-s3cret"), Allowed, PermissionDenied).await;
}

#[tokio::test]
async fn tokens_follow_their_file() {
    let home = home_with_tokens();
    let replica = home.serve(TOKENS).await;
    let [old, new] = ["worker-s3cret", "new-s3cret"].map(|token| bearer(&replica, Some(token)));
    assert_eq!(
        [work(&old).await, work(&new).await],
        [Allowed, Unauthenticated]
    );

    let file = home.write("workers", "new-s3cret\n");
    eventually("the new token works", async || work(&new).await == Allowed).await;
    assert_eq!(work(&old).await, Unauthenticated);

    std::fs::remove_file(file).unwrap();
    replica.until_logged("keeping the old ones").await;
    assert_eq!(work(&new).await, Allowed);

    home.write("workers", "");
    eventually("an empty file shuts everyone out", async || {
        work(&new).await == Unauthenticated
    })
    .await;
    assert_eq!(work(&bearer(&replica, None)).await, Unauthenticated);
}

#[tokio::test]
async fn mutual_tls_takes_only_its_authoritys_certificates() {
    let (home, ours, theirs) = (Home::new(), Authority::generate(), Authority::generate());
    let server = ours.issue();
    home.write("cert", server.certificate);
    home.write("key", server.key);
    home.write("ca", ours.pem());
    let client = |replica: &Replica, trusted: Option<&Authority>, shown: Option<Identity>| {
        replica.client_with(|builder| {
            let builder = trusted
                .map(Authority::pem)
                .into_iter()
                .fold(builder, Builder::ca_certificate);
            shown.into_iter().fold(builder, |builder, shown| {
                builder.identity(shown.certificate, shown.key)
            })
        })
    };

    let mutual = home
        .serve("--tls-cert cert --tls-key key --tls-client-ca ca")
        .await;
    for (case, trusted, shown) in [
        ("no TLS", None, None),
        ("no certificate", Some(&ours), None),
        (
            "a stranger's certificate",
            Some(&ours),
            Some(theirs.issue()),
        ),
        ("an untrusted server", Some(&theirs), Some(ours.issue())),
    ] {
        let outcome = try_merge(&client(&mutual, trusted, shown), 0..2, Have::Contents).await;
        assert!(
            matches!(outcome, Err(Error::Unreachable { .. })),
            "{case}: {outcome:?}"
        );
    }
    let worker = client(&mutual, Some(&ours), Some(ours.issue()));
    assert_eq!(
        [work(&worker).await, code(worker.stats().await)],
        [Allowed, PermissionDenied]
    );
    mutual.until_logged("a TLS handshake failed").await;
    let log = mutual.stop().await;
    for remedy in [
        "https://",
        "--tls-client-cert",
        "the authority in --tls-client-ca",
    ] {
        assert!(log.contains(remedy), "{remedy}");
    }

    let one_sided = home.serve("--tls-cert cert --tls-key key").await;
    assert_eq!(work(&client(&one_sided, Some(&ours), None)).await, Allowed);
}

#[tokio::test]
async fn an_open_address_is_refused_before_it_is_bound() {
    // With this port taken, a server that passes the check fails to bind, and never listens.
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let listen = format!("--listen 0.0.0.0:{}", taken.local_addr().unwrap().port());
    let home = home_with_tokens();
    home.write("empty", "# nobody yet\n");
    for (options, expected) in [
        (
            "",
            "set --token-file or --tls-client-ca, or else --allow-anonymous",
        ),
        ("--admin-token-file admins", "anyone could call"),
        ("--tls-cert cert --tls-key key", "anyone could call"),
        ("--token-file empty", "empty: it holds no token"),
        ("--token-file workers", "cannot listen"),
        ("--allow-anonymous", "cannot listen"),
    ] {
        let log = home.refusal(&format!("{listen} {options}")).await;
        assert!(log.contains(expected), "{options}: {log}");
    }
    assert!(!home.store().exists());
}

#[tokio::test]
async fn no_secret_reaches_the_log_or_the_metrics() {
    let (home, closed) = (home_with_tokens(), Port::reserve());
    home.write("password", "file-s3cret\n");
    let options = format!(
        "{TOKENS} --log trace --metrics-listen 127.0.0.1:0 --shared-cache-password-file password \
         --shared-cache redis://user:url-s3cret@127.0.0.1:{closed}"
    );
    let replica = home.serve(&options).await;
    check(
        &replica,
        Some("wrong-s3cret"),
        Unauthenticated,
        Unauthenticated,
    )
    .await;
    check(&replica, Some("worker-s3cret"), Allowed, PermissionDenied).await;
    bearer(&replica, Some("admin-s3cret"))
        .stats()
        .await
        .unwrap();
    home.write("workers", "malformed s3cret\n");
    replica.until_logged("skipped a malformed token").await;
    replica.until_logged("the shared cache is down").await;

    let mut shown = replica.metrics() + &replica.stop().await;
    shown += &home.refusal("--token-file workers").await;
    shown += &home
        .refusal("--shared-cache redis://:url-s3cret@127.0.0.1:port")
        .await;
    assert_eq!(shown.lines().find(|line| line.contains("s3cret")), None);
}
