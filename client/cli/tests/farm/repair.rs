//! A worker's upload repairs what the shared cache has lost.

use subtarget_testkit::{Security, Valkey};

use crate::replica::Home;
use crate::work::{expect_known, text, upload};

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn an_upload_of_known_files_restores_them_to_a_flushed_valkey() {
    let valkey = Valkey::new(1, Security::Open).await;
    let first = Home::new().join(&valkey, "").await;
    assert!(upload(&first.client(), 0..10).await);
    let keys = valkey.keys_by_node();
    valkey.run_everywhere("FLUSHALL");

    let sandbox = Home::new();
    let write = |number| sandbox.write(&format!("{number}.ll"), text(number));
    let paths = Vec::from_iter((0..10).map(write));
    assert_eq!(first.client().upload(&paths).await.unwrap().sent_files, 0);
    assert_eq!(valkey.keys_by_node(), keys);
    let second = Home::new().join(&valkey, "").await;
    expect_known(&second.client(), 0..10).await;
}
