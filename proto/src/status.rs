//! Conversions between a call's status and that of an item on a stream.

use bytes::Bytes;
use tonic::Status;

use crate::v1::ItemStatus;

impl From<Status> for ItemStatus {
    fn from(status: Status) -> Self {
        Self {
            code: status.code().into(),
            message: status.message().to_owned(),
            details: Bytes::copy_from_slice(status.details()),
        }
    }
}

impl From<ItemStatus> for Status {
    fn from(item: ItemStatus) -> Self {
        Self::with_details(item.code.into(), item.message, item.details)
    }
}
