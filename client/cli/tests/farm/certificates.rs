//! A client says why a certificate was refused, and what to change.

use subtarget_client::Builder;
use subtarget_testkit::{Authority, Identity};

use crate::replica::{Home, Replica};

async fn serve(authority: &Authority, identity: Identity, options: &str) -> Replica {
    let home = Home::new();
    home.write("cert", identity.certificate);
    home.write("key", identity.key);
    home.write("ca", authority.pem());
    home.serve(&format!("--tls-cert cert --tls-key key {options}"))
        .await
}

async fn expect_advice(replica: &Replica, settings: impl FnOnce(Builder) -> Builder, advice: &str) {
    let error = replica.client_with(settings).health().await.unwrap_err();
    assert!(error.to_string().contains(advice), "{error}");
}

#[tokio::test]
async fn of_the_servers_certificate() {
    let ours = Authority::generate();
    for (identity, advice) in [
        (Authority::generate().issue(), "--tls-ca"),
        (ours.issue_expired(), "renew it"),
        (ours.issue_for_an_authority(), "CA:FALSE"),
        (ours.issue_for_another_host(), "subjectAltName"),
    ] {
        let replica = serve(&ours, identity, "").await;
        expect_advice(&replica, |client| client.ca_certificate(ours.pem()), advice).await;
    }
}

#[tokio::test]
async fn of_its_own_certificate() {
    let ours = Authority::generate();
    let replica = serve(&ours, ours.issue(), "--tls-client-ca ca").await;
    for shown in [
        None,
        Some(ours.issue_expired()),
        Some(Authority::generate().issue()),
    ] {
        let show = |client: Builder, shown: Identity| client.identity(shown.certificate, shown.key);
        let settings = |client: Builder| {
            shown
                .into_iter()
                .fold(client.ca_certificate(ours.pem()), show)
        };
        expect_advice(&replica, settings, "give a client certificate").await;
    }
}

#[tokio::test]
async fn of_tls_on_one_side_only() {
    let ours = Authority::generate();
    expect_advice(
        &serve(&ours, ours.issue(), "").await,
        |client| client,
        "https://",
    )
    .await;
    let plain = Home::new().serve("").await;
    expect_advice(
        &plain,
        |client| client.ca_certificate(ours.pem()),
        "http://",
    )
    .await;
}
