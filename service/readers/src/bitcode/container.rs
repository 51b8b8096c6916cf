//! The outermost level of a bitcode file: its modules, and the tables that they share.

use object::Endianness;

use super::bits::Bits;
use super::block::{Block, BlockAt, Entry};
use super::block_id;
use super::globals::StringTable;
use super::operands::Fields;
use crate::budget::Budget;
use crate::bytes::Bytes;
use crate::error::{Result, bail};

const MAGIC: &[u8] = b"BC\xc0\xde";

#[derive(Default)]
pub(super) struct Container<'a> {
    /// The identification string of the first module.
    pub(super) producer: Vec<u8>,
    pub(super) modules: Vec<ModuleAt<'a>>,
    /// The symbol table that was prepared for linkers.
    pub(super) symbol_table: Option<&'a [u8]>,
}

pub(super) struct ModuleAt<'a> {
    pub(super) block: BlockAt<'a>,
    /// The position of the identification before it.
    pub(super) start: u64,
    /// The string table that follows the module.
    pub(super) names: StringTable<'a>,
}

impl<'a> Container<'a> {
    pub(super) fn read(bytes: &'a [u8], budget: &'a Budget) -> Result<Self> {
        let Some(stream) = unwrapped(bytes) else {
            bail!("the bitcode's wrapper is truncated or damaged");
        };
        let mut container = Self::default();
        let (mut unnamed, mut start) = (Vec::new(), 0);
        let mut outermost = Block::outermost(Bits::new(stream).at(32), budget);
        // Archivers may add up to eight bytes of padding.
        while outermost.bits().rest().len() > 8 {
            let position = outermost.bits().position();
            let at = match outermost.next()? {
                Some(Entry::Block(at)) => at,
                Some(Entry::Record(_)) => continue,
                None => break,
            };
            let block = Block::enter(at, budget);
            match at.id {
                block_id::IDENTIFICATION => {
                    start = position;
                    if container.producer.is_empty() {
                        container.producer = producer(block)?;
                    }
                }
                block_id::MODULE => unnamed.push((at, start)),
                block_id::STRING_TABLE => {
                    let names = StringTable::new(blob(block)?);
                    let named = |(block, start)| ModuleAt {
                        block,
                        start,
                        names,
                    };
                    container.modules.extend(unnamed.drain(..).map(named));
                }
                block_id::SYMBOL_TABLE => container.symbol_table = Some(blob(block)?),
                _ => {}
            }
        }
        if !unnamed.is_empty() {
            bail!("the bitcode has no string table: it is truncated, or older than LLVM 5");
        }
        Ok(container)
    }
}

/// The stream, without the header and padding that Darwin puts around it.
fn unwrapped(bytes: &[u8]) -> Option<&[u8]> {
    if bytes.starts_with(MAGIC) {
        return Some(bytes);
    }
    let mut header = Bytes::new(bytes, Endianness::Little);
    let (_magic, _version) = (header.u32()?, header.u32()?);
    let (offset, size) = (header.size()?, header.size()?);
    let stream = bytes.get(offset..)?.get(..size)?;
    stream.starts_with(MAGIC).then_some(stream)
}

fn producer(mut identification: Block) -> Result<Vec<u8>> {
    const STRING: u32 = 1;
    const EPOCH: u32 = 2;
    let mut producer = Vec::new();
    while let Some(record) = identification.next_record()? {
        let mut operands = identification.operands(record)?;
        match record.code {
            STRING => producer = operands.into_bytes(),
            EPOCH if operands.require()? != [0] => {
                bail!(Unsupported: "the bitcode is of a newer, incompatible epoch");
            }
            _ => {}
        }
    }
    Ok(producer)
}

fn blob<'a>(mut table: Block<'a>) -> Result<&'a [u8]> {
    const BLOB: u32 = 1;
    match table.find(BLOB)? {
        Some(record) => table.operands(record)?.into_blob(),
        None => Ok(&[]),
    }
}
