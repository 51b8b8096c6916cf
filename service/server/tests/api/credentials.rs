//! Tokens and certificates follow their files while the server runs.

use futures_util::{StreamExt, stream};
use subtarget_client::Client;
use subtarget_server::TlsFiles;
use subtarget_testkit::{Authority, eventually};
use tempfile::TempDir;
use tokio::sync::oneshot;
use tonic::{Code, Request};

use crate::harness::*;
use crate::upload::messages;

#[tokio::test]
async fn a_removed_token_ends_its_upload_even_beside_a_malformed_line() {
    let folder = TempDir::new().unwrap();
    let tokens = folder.path().join("tokens");
    std::fs::write(&tokens, "old\nnew\n").unwrap();
    let server = TestServer::with(|config| config.token_file = Some(tokens.clone())).await;
    let client = |token| Client::builder([server.address()]).token(token).build();
    let (old, new) = (client("old").unwrap(), client("new").unwrap());
    let [first, second] = ["lp64", "lp64d"].map(riscv);
    let knows = async |file: &str| {
        let request = merge([by_digest("a.ll", sha256(file))]);
        new.query(request).await.is_ok()
    };

    let (resume, resumed) = oneshot::channel();
    let [start, end] = [&first, &second].map(|it| messages("a.ll", sha256(it), it, 1000));
    let end = stream::once(async { resumed.await.map(|()| stream::iter(end)).unwrap() });
    let mut request = Request::new(stream::iter(start).chain(end.flatten()));
    let bearer = "Bearer old".parse().unwrap();
    request.metadata_mut().insert("authorization", bearer);
    let mut stub = server.stub();
    let revoke = async {
        eventually("the first file is in", async || knows(&first).await).await;
        std::fs::write(&tokens, "not a token\nnew\n").unwrap();
        eventually("the token is refused", async || {
            old.query(abi("rv64gc")).await.is_err()
        })
        .await;
        resume.send(()).unwrap();
    };
    let (upload, ()) = tokio::join!(stub.upload_modules(request), revoke);
    assert_eq!(upload.unwrap_err().code(), Code::Unauthenticated);
    assert!(knows(&first).await && !knows(&second).await);
}

#[tokio::test]
async fn renewed_certificates_take_effect_and_a_broken_pair_does_not() {
    let folder = TempDir::new().unwrap();
    let [certificate, key, client_ca] = ["cert", "key", "ca"].map(|it| folder.path().join(it));
    let install = |authority: &Authority| {
        let identity = authority.issue();
        std::fs::write(&certificate, identity.certificate).unwrap();
        std::fs::write(&key, identity.key).unwrap();
        std::fs::write(&client_ca, authority.pem()).unwrap();
    };
    let (old, new) = (Authority::generate(), Authority::generate());
    install(&old);
    let files = TlsFiles {
        certificate: certificate.clone(),
        key: key.clone(),
        client_ca: Some(client_ca.clone()),
    };
    let server = TestServer::with(|config| config.tls = Some(files)).await;
    let is_served = async |authority: &Authority| {
        let identity = authority.issue();
        let client = Client::builder([server.address()])
            .ca_certificate(authority.pem())
            .identity(identity.certificate, identity.key);
        client.retries(0).build().unwrap().health().await.is_ok()
    };
    assert!(is_served(&old).await && !is_served(&new).await);

    std::fs::write(&key, new.issue().key).unwrap();
    tokio::time::sleep(std::time::Duration::from_millis(1200)).await;
    assert!(is_served(&old).await);

    install(&new);
    eventually("the new pair is served", async || is_served(&new).await).await;
    assert!(!is_served(&old).await);
}
