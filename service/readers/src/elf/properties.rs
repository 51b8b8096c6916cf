//! GNU property notes.

use subtarget_rules::summary::GnuProperty;

use crate::bytes::Bytes;

/// A property's tag and length.
pub(super) const HEADER_SIZE: usize = 8;
const NOTE_HEADER_SIZE: usize = 12;
const NT_GNU_PROPERTY_TYPE_0: u32 = 5;

/// The properties in a run of notes, or `None` if it is malformed.
///
/// As in ld.lld, notes are padded to their section's alignment, whatever it is, and properties to
/// the file's word size.
pub(super) fn read(mut notes: Bytes, align: u64, word_size: usize) -> Option<Vec<GnuProperty>> {
    let align = usize::try_from(align.max(4)).ok()?;
    let mut properties = Vec::new();
    while !notes.is_empty() {
        let (name_size, size, kind) = (notes.size()?, notes.size()?, notes.u32()?);
        let before_contents = name_size.checked_add(NOTE_HEADER_SIZE)?;
        let name = notes.take_padded(name_size, padding(before_contents, align))?;
        let mut contents = Bytes::new(
            notes.take_padded(size, padding(size, align))?,
            notes.endian(),
        );
        if name != b"GNU\0" || kind != NT_GNU_PROPERTY_TYPE_0 {
            continue;
        }
        while !contents.is_empty() {
            let (tag, size) = (contents.u32()?, contents.size()?);
            let data = contents
                .take_padded(size, padding(size, word_size))?
                .to_vec();
            properties.push(GnuProperty { tag, data });
        }
    }
    Some(properties)
}

fn padding(size: usize, align: usize) -> usize {
    (align - size % align) % align
}
