//! Sends a request that is already encoded, so that another attempt costs no copy of its fields.

use std::marker::PhantomData;

use bytes::{BufMut, Bytes};
use prost::Message;
use tonic::Status;
use tonic::codec::{BufferSettings, Codec, EncodeBuf, Encoder};
use tonic_prost::ProstDecoder;

/// `R` is the response.
#[derive(Default)]
pub(crate) struct PreEncoded<R>(PhantomData<R>);

impl<R: Message + Default + 'static> Codec for PreEncoded<R> {
    type Encode = Bytes;
    type Decode = R;
    type Encoder = Self;
    type Decoder = ProstDecoder<R>;

    fn encoder(&mut self) -> Self {
        Self::default()
    }

    fn decoder(&mut self) -> Self::Decoder {
        ProstDecoder::new(BufferSettings::default())
    }
}

impl<R> Encoder for PreEncoded<R> {
    type Item = Bytes;
    type Error = Status;

    fn encode(&mut self, request: Bytes, out: &mut EncodeBuf) -> Result<(), Status> {
        out.put(request);
        Ok(())
    }
}
