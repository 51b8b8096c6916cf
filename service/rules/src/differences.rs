//! How toolchains differ over vector names and function attributes.

use crate::Toolchain;

impl Toolchain {
    /// In a vector name, the ISA `r` means RVV.
    pub(crate) fn knows_rvv_names(self) -> bool {
        self.major() >= 22
    }

    /// A vector function may return a struct, each field of which becomes a vector.
    pub(crate) fn widens_struct_results(self) -> bool {
        self.major() >= 22
    }

    /// A vector function of one lane returns `double`, not `<1 x double>`.
    pub(crate) fn keeps_one_lane_results_scalar(self) -> bool {
        self.major() >= 22
    }

    /// A type on its own may not mention a `%name`, which nothing defines.
    pub(crate) fn refuses_undefined_types(self) -> bool {
        self.major() >= 22
    }

    /// For R600 the inliner compares sets of features, and not how the attributes are spelled.
    pub(crate) fn inlines_r600_subsets(self) -> bool {
        self.major() >= 22
    }

    /// `unsafe-fp-math` and `approx-func-fp-math` are still set by clang and merged by the inliner.
    pub(crate) fn has_unsafe_math_attributes(self) -> bool {
        self.major() < 22
    }

    /// An AMDGCN function without a wavefront size gets 32, even before gfx10.
    pub(crate) fn defaults_every_gpu_to_wave32(self) -> bool {
        self.major() < 22
    }

    /// The inliner keeps streaming code out of other code, and minds ZT0 as it does ZA.
    pub(crate) fn guards_sme_state_when_inlining(self) -> bool {
        self.major() >= 22
    }
}
