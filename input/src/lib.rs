//! Reading the user's files, for the client and the server alike.

mod read;
mod text;

pub use read::{AlignedBuffer, MAX_PIPE_BYTES, read_up_to, threads_for};
pub use text::{decode_text, tokens};
