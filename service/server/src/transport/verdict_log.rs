//! What an operator sees of an unsound verdict: one line in the log, and a count for each code.

use axum::http::{HeaderMap, HeaderValue};
use subtarget_proto::{LABEL_HEADER, MAX_LABEL_BYTES};

use crate::engine::Reply;
use crate::metrics::Metrics;

/// The caller's name for its job, as the header has it.
#[derive(Clone)]
pub(super) struct Label(Option<HeaderValue>);

impl Label {
    pub(super) fn from_headers(headers: &HeaderMap) -> Self {
        Self(headers.get(LABEL_HEADER).cloned())
    }

    fn text(&self) -> String {
        let encoded = self.0.as_ref().map_or(&[][..], HeaderValue::as_bytes);
        let text = percent_encoding::percent_decode(encoded).decode_utf8_lossy();
        text[..text.floor_char_boundary(MAX_LABEL_BYTES)].to_owned()
    }
}

/// Does nothing for a reply that is no unsound verdict.
pub(super) fn record(reply: &Reply, rpc: &str, label: &Label, metrics: &Metrics) {
    let Some((key, unsound)) = reply.unsound() else {
        return;
    };
    (unsound.codes.iter()).for_each(|code| metrics.count_unsound(code));
    tracing::info!(
        key,
        label = label.text(),
        rpc,
        codes = unsound.codes.join(","),
        files = ?unsound.files,
        file_count = unsound.file_count,
        "unsound verdict"
    );
}
