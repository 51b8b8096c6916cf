//! The files in `deploy/` agree with each other and with the binary.

use std::fs;
use std::net::SocketAddr;
use std::process::Command;

use subtarget_client::Client;

use crate::replica::{BINARY, Home};

fn read(name: &str) -> String {
    fs::read_to_string(format!(
        "{}/../../deploy/{name}",
        env!("CARGO_MANIFEST_DIR")
    ))
    .unwrap()
}

#[test]
fn the_image_has_one_name_and_this_version() {
    let (name, tag) = ("localhost/subtarget", env!("CARGO_PKG_VERSION"));
    for (file, expected) in [
        ("Dockerfile", format!("-t {name}:{tag} ")),
        ("compose.yaml", format!("image: {name}:{tag}\n")),
        (
            "kubernetes/base/kustomization.yaml",
            format!("newName: {name}\n    newTag: {tag}\n"),
        ),
    ] {
        assert!(read(file).contains(&expected), "{file} lacks {expected}");
    }
}

#[tokio::test]
#[ignore = "needs IPv6 on loopback, and listens on every address"]
async fn the_images_address_takes_ipv4_and_ipv6() {
    assert!(read("Dockerfile").contains("SUBTARGET_LISTEN=[::]:50051"));
    let home = Home::new();
    home.write("tokens", format!("{:032x}", fastrand::u128(..)));
    let replica = home.serve("--listen [::]:0 --token-file tokens").await;
    let port = replica.address().parse::<SocketAddr>().unwrap().port();
    for host in ["127.0.0.1", "[::1]"] {
        let client = Client::builder([format!("{host}:{port}")]).build().unwrap();
        assert!(client.health().await.unwrap());
    }
    let mut health = Command::new(BINARY);
    health
        .arg("health")
        .env_clear()
        .env("SUBTARGET_LISTEN", replica.address());
    assert!(health.output().unwrap().status.success());
}
