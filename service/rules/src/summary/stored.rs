//! The stored form of records, which holds each distinct string once.

use std::cell::RefCell;

use foldhash::HashMap;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Str;

#[derive(Serialize, Deserialize)]
enum StoredStr<'a> {
    New(&'a str),
    /// The nth new string of the record.
    Seen(usize),
}

// serde passes no state to a field's implementation, so the record's strings wait here.
thread_local! {
    static WRITTEN: RefCell<HashMap<Str, usize>> = RefCell::default();
    static READ: RefCell<Vec<Str>> = const { RefCell::new(Vec::new()) };
}

impl Serialize for Str {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let stored = WRITTEN.with_borrow_mut(|written| {
            let next = written.len();
            match *written.entry(self.clone()).or_insert(next) {
                position if position == next => StoredStr::New(self),
                position => StoredStr::Seen(position),
            }
        });
        stored.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Str {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let stored = StoredStr::deserialize(deserializer)?;
        READ.with_borrow_mut(|read| match stored {
            StoredStr::New(text) => {
                let text = Self::from(text);
                read.push(text.clone());
                Ok(text)
            }
            StoredStr::Seen(position) => read
                .get(position)
                .cloned()
                .ok_or_else(|| D::Error::custom("no such string")),
        })
    }
}

/// The stored form of a record.
pub fn to_bytes<T: Serialize>(record: &T) -> Vec<u8> {
    WRITTEN.take();
    let bytes = postcard::to_stdvec(record);
    WRITTEN.take();
    bytes.expect("records hold only sequences of known length")
}

/// The record that [`to_bytes`] stored, or `None` for other bytes.
pub fn from_bytes<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    READ.take();
    let decoded = postcard::take_from_bytes(bytes);
    READ.take();
    decoded
        .ok()
        .filter(|(_, rest)| rest.is_empty())
        .map(|(record, _)| record)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repeated_string_is_stored_once_and_comes_back_shared() {
        let long = "+zba,".repeat(500);
        let record: Vec<Str> = (0..100).map(|_| long.as_str().into()).collect();
        let bytes = to_bytes(&record);
        assert!(bytes.len() < long.len() + 300);
        let back: Vec<Str> = from_bytes(&bytes).unwrap();
        assert_eq!(back, record);
        assert_eq!(back[0].as_ptr(), back[99].as_ptr());
    }

    #[test]
    fn a_reference_to_no_string_is_refused() {
        assert_eq!(from_bytes::<Str>(&[1, 7]), None);
    }
}
