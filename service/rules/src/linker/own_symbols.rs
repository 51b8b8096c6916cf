//! The symbols that linkers define by themselves.

use super::Linker;
use super::command::Link;
use crate::arch::Target;

/// Every linker defines these, or relaxes the references to them away.
const ANY_LINK: &str = "_DYNAMIC _GLOBAL_OFFSET_TABLE_ _PROCEDURE_LINKAGE_TABLE_ _TLS_MODULE_BASE_ \
    __ehdr_start __GNU_EH_FRAME_HDR";
/// The calls for thread-local variables, which a program does not need.
const RELAXED: &str = "__tls_get_addr ___tls_get_addr";
/// GNU ld has these from its own script; the others have them built in.
const LAYOUT: &str = "__bss_start __executable_start __etext _etext etext _edata edata _end end \
    __preinit_array_start __preinit_array_end __init_array_start __init_array_end \
    __fini_array_start __fini_array_end __rela_iplt_start __rela_iplt_end __rel_iplt_start \
    __rel_iplt_end __exidx_start __exidx_end __global_pointer$";

pub(super) fn defines(link: &Link, target: Option<Target>, name: &str) -> bool {
    let is_in = |names: &str| names.split_ascii_whitespace().any(|known| known == name);
    let has_own_script = !link.options.replaces_default_script;
    is_in(ANY_LINK)
        || link.options.output.is_program() && is_in(RELAXED)
        || match link.linker() {
            Linker::Gnu => {
                has_own_script
                    && (is_in(LAYOUT)
                        || name == "__tdata_start"
                        || target.is_some_and(|target| is_in(in_gnu_script(target))))
            }
            Linker::Gold => {
                is_in(LAYOUT) || is_in("__stack __data_start __bss_start__ __bss_end__")
            }
            Linker::Lld | Linker::Mold => is_in(LAYOUT) || name == "__dso_handle",
        }
}

/// What only one target's script of GNU ld defines.
fn in_gnu_script(target: Target) -> &'static str {
    match target {
        Target::Aarch64 | Target::Arm => {
            "__data_start __bss_start__ __bss_end__ _bss_end__ __end__ _stack __noinit_start \
             __noinit_end __persistent_start __persistent_end"
        }
        Target::Riscv(_) => "__BSS_END__ __DATA_BEGIN__ __SDATA_BEGIN__",
        Target::Amdgcn | Target::I386 | Target::R600 | Target::X86_64 => "",
    }
}
