//! An upload's response, while its files arrive. It is kept encoded, in a third of the memory.

use std::collections::BTreeMap;

use prost::{Message, encoding};
use subtarget_proto::Fault;
use subtarget_proto::v1::{self, ItemStatus, UploadModulesResponse, UploadedFile};
use tonic::Status;

use crate::config::Limits;
use crate::engine::Reply;
use crate::failure::Failure;

/// The number of the field `files` in UploadModulesResponse.
const FILES_FIELD: u32 = 1;

#[derive(Default)]
pub(super) struct Receipt {
    /// Each file's [`UploadedFile`], without its status.
    entries: Vec<Box<[u8]>>,
    refusals: BTreeMap<usize, ItemStatus>,
    bytes: usize,
    /// This is `None` until a file is accepted.
    shared: Option<bool>,
}

impl Receipt {
    pub(super) fn add(
        &mut self,
        name: String,
        digest: v1::Digest,
        limits: &Limits,
    ) -> Result<(), Failure> {
        Failure::check_lengths("a file name", [&name])?;
        let (digest, status) = (Some(digest), None);
        let entry = UploadedFile {
            name,
            digest,
            status,
        };
        self.bytes += entry.encoded_len();
        if self.entries.len() == limits.max_entries {
            return Err(Failure::too_many("files", limits.max_entries));
        }
        if self.bytes as u64 > limits.max_message {
            return Err(Failure::message_too_large("response", limits));
        }
        self.entries.push(entry.encode_to_vec().into());
        Ok(())
    }

    /// The position of the file that was added last.
    pub(super) fn last(&self) -> usize {
        self.entries.len() - 1
    }

    /// Records why a file is refused, unless it was refused before, and returns its status. The
    /// failure must speak of the file as input 0.
    pub(super) fn refuse(&mut self, position: usize, failure: Failure) -> Status {
        let name = match self.entry(position).name {
            name if name.is_empty() => format!("#{position}"),
            name => name,
        };
        let status = self.refusals.entry(position).or_insert_with(|| {
            let status = ItemStatus::from(Fault::relocate(failure.naming(&[name]), position));
            self.bytes += status.encoded_len();
            status
        });
        status.clone().into()
    }

    /// Notes whether the shared cache has some files that were accepted.
    pub(super) fn note_shared(&mut self, shared: bool) {
        self.shared = Some(shared && self.shared.unwrap_or(true));
    }

    pub(super) fn finish(mut self) -> Reply {
        let mut encoded = Vec::with_capacity(self.bytes + 8 * self.entries.len());
        for position in 0..self.entries.len() {
            let file = UploadedFile {
                status: Some(self.refusals.remove(&position).unwrap_or_default()),
                ..self.entry(position)
            };
            encoding::message::encode(FILES_FIELD, &file, &mut encoded);
        }
        let rest = UploadModulesResponse {
            files: Vec::new(),
            shared: self.shared.unwrap_or(false),
        };
        rest.encode_raw(&mut encoded);
        Reply::encoded(encoded)
    }

    fn entry(&self, position: usize) -> UploadedFile {
        UploadedFile::decode(&*self.entries[position]).expect("it was encoded here")
    }
}
