//! The start of an ELF file, and the `-m` emulations that it must agree with.

const ET_DYN: u16 = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Header {
    pub(crate) target: Target,
    pub(crate) is_shared: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Target {
    machine: u16,
    bits: u8,
    order: Order,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Order {
    Little,
    Big,
}

/// `e_machine`, its name, and each width and byte order with its emulations.
const EMULATIONS: &[(u16, &str, u8, Order, &str)] = {
    use Order::{Big, Little};
    &[
        (3, "i386", 32, Little, "elf_i386"),
        (20, "PowerPC", 32, Big, "elf32ppc elf32ppclinux"),
        (21, "PowerPC64", 64, Big, "elf64ppc"),
        (21, "PowerPC64", 64, Little, "elf64lppc"),
        (22, "SystemZ", 64, Big, "elf64_s390"),
        (40, "Arm", 32, Little, "armelf armelf_linux_eabi"),
        (40, "Arm", 32, Big, "armelfb armelfb_linux_eabi"),
        (62, "x86-64", 64, Little, "elf_x86_64 elf_amd64"),
        (62, "x86-64", 32, Little, "elf32_x86_64"),
        (183, "AArch64", 64, Little, "aarch64elf aarch64linux"),
        (183, "AArch64", 64, Big, "aarch64elfb aarch64linuxb"),
        (224, "AMDGPU", 64, Little, "elf64_amdgpu"),
        (243, "RISC-V", 32, Little, "elf32lriscv"),
        (243, "RISC-V", 64, Little, "elf64lriscv"),
        (258, "LoongArch", 64, Little, "elf64loongarch"),
    ]
};

/// `None` where the header is cut short or malformed, which the readers report.
pub(crate) fn parse(head: &[u8]) -> Option<Header> {
    let head: &[u8; 20] = head.first_chunk()?;
    let bits = match head[4] {
        1 => 32,
        2 => 64,
        _ => return None,
    };
    let (order, half): (_, fn([u8; 2]) -> u16) = match head[5] {
        1 => (Order::Little, u16::from_le_bytes),
        2 => (Order::Big, u16::from_be_bytes),
        _ => return None,
    };
    Some(Header {
        target: Target {
            machine: half([head[18], head[19]]),
            bits,
            order,
        },
        is_shared: half([head[16], head[17]]) == ET_DYN,
    })
}

impl Target {
    pub(crate) fn of_emulation(name: &str) -> Option<Self> {
        let name = name.strip_suffix("_fbsd").unwrap_or(name);
        let &(machine, _, bits, order, _) = EMULATIONS
            .iter()
            .find(|(.., names)| names.split(' ').any(|known| known == name))?;
        Some(Self {
            machine,
            bits,
            order,
        })
    }
}

impl std::fmt::Display for Target {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let order = match self.order {
            Order::Little => "",
            Order::Big => "big-endian ",
        };
        write!(out, "{}-bit {order}", self.bits)?;
        match EMULATIONS.iter().find(|row| row.0 == self.machine) {
            Some((_, name, ..)) => out.write_str(name),
            None => write!(out, "machine {}", self.machine),
        }
    }
}
