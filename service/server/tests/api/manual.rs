//! The examples in the `.proto` files.

use std::process::Command;

use prost::Message;
use prost_types::FileDescriptorSet;

use crate::harness::*;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs grpcurl"]
async fn every_rpc_has_a_grpcurl_example_that_works() {
    let server = TestServer::start().await;
    let key = server
        .client()
        .query(abi(""))
        .await
        .unwrap()
        .cache
        .unwrap()
        .key;
    let files = FileDescriptorSet::decode(subtarget_proto::FILE_DESCRIPTOR_SET)
        .unwrap()
        .file;
    let comments = files
        .iter()
        .flat_map(|file| &file.source_code_info.as_ref().unwrap().location);
    let lines = comments
        .flat_map(|location| location.leading_comments().lines())
        .map(str::trim);
    let examples: Vec<&str> = lines.filter(|line| line.starts_with("grpcurl ")).collect();

    for method in files
        .iter()
        .flat_map(|file| &file.service)
        .flat_map(|service| &service.method)
    {
        let example = examples
            .iter()
            .find(|line| line.ends_with(&format!("/{}", method.name())));
        let command = example.unwrap_or_else(|| panic!("{} has no example", method.name()));
        let command = command.replace("localhost:50051", &server.address());
        let output = Command::new("sh")
            .args(["-c", &command])
            .env("KEY", &key)
            .output()
            .unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);
        assert!(
            output.status.success(),
            "{command}\n{}",
            String::from_utf8_lossy(&output.stderr)
        );
        assert!(!printed.contains("\"code\": 3"), "{command}\n{printed}");
    }
}
