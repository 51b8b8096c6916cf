//! Collects [`Assumptions`] from bitcode and from IR text.

use subtarget_rules::summary::{Assumptions, CallConvention, CallRole, CallShape, VectorLengths};

use super::symbols::Linkage;

pub(crate) const ARM_APCS: u64 = 66;
pub(crate) const ARM_AAPCS: u64 = 67;
pub(crate) const ARM_AAPCS_VFP: u64 = 68;
/// Only a vector of more than 128 bits makes a value in memory as aligned as this.
pub(crate) const WIDE_ALIGNMENT: u64 = 32;
const BITS_PER_VSCALE: u32 = 128;

/// The floats and fixed vectors within a parameter or a result. A named struct is not looked into.
#[derive(Clone, Copy, Default)]
pub(crate) struct Values {
    has_floats: bool,
    widest_vector: u32,
    wide_vectors: u32,
}

impl Values {
    pub(crate) const FLOAT: Self = Self {
        has_floats: true,
        widest_vector: 0,
        wide_vectors: 0,
    };

    pub(crate) fn vector(lanes: u64, element_bits: u64) -> Self {
        let bits = lanes
            .saturating_mul(element_bits)
            .try_into()
            .unwrap_or(u32::MAX);
        Self {
            has_floats: false,
            widest_vector: bits,
            wide_vectors: u32::from(bits > 128),
        }
    }

    #[must_use]
    pub(crate) fn and(self, other: Self) -> Self {
        Self {
            has_floats: self.has_floats || other.has_floats,
            widest_vector: self.widest_vector.max(other.widest_vector),
            wide_vectors: self.wide_vectors.saturating_add(other.wide_vectors),
        }
    }
}

/// What a function's header says.
#[derive(Clone, Copy, Default)]
pub(crate) struct Header {
    pub(crate) result: Values,
    pub(crate) parameters: Values,
    pub(crate) is_variadic: bool,
    pub(crate) has_wide_value_in_memory: bool,
    pub(crate) convention: u64,
}

#[derive(Default)]
pub(crate) struct AssumptionsBuilder {
    record: Assumptions,
    /// For each [`CallRole`], the convention of its functions, or `Default` where they differ.
    conventions: [Option<CallConvention>; 3],
}

impl AssumptionsBuilder {
    /// Whether calls to a function can cross modules.
    pub(crate) fn is_visible(name: &[u8], linkage: Linkage) -> bool {
        linkage != Linkage::Local && !name.starts_with(b"llvm.")
    }

    /// Adds a visible function.
    pub(crate) fn add(
        &mut self,
        name: &[u8],
        linkage: Linkage,
        is_declaration: bool,
        header: Header,
    ) {
        let role = match linkage {
            _ if is_declaration => CallRole::Declared,
            Linkage::AvailableExternally => CallRole::Declared,
            Linkage::Weak => CallRole::WeakDefined,
            _ => CallRole::Defined,
        };
        let convention = match header.convention {
            ARM_APCS | ARM_AAPCS => CallConvention::ArmCore,
            ARM_AAPCS_VFP => CallConvention::ArmVfp,
            _ => CallConvention::Default,
        };
        let shared = self.conventions[role as usize].get_or_insert(convention);
        if *shared != convention {
            *shared = CallConvention::Default;
        }
        let all = header.parameters.and(header.result);
        let shape = CallShape {
            role,
            convention: match header.is_variadic {
                true => CallConvention::ArmCore,
                false => convention,
            },
            takes_floats: header.parameters.has_floats,
            returns_floats: header.result.has_floats,
            widest_vector: all.widest_vector,
            wide_vectors: all.wide_vectors,
            has_wide_vector_in_memory: header.has_wide_value_in_memory,
        };
        if shape.depends_on_features() {
            self.record
                .calls
                .push(&String::from_utf8_lossy(name), shape);
        }
    }

    /// Adds a `vscale_range`, whose upper bound is 0 where there is none.
    pub(crate) fn add_vscale_range(&mut self, least: u64, most: u64) {
        let bits = |vscale: u64| {
            u32::try_from(vscale)
                .unwrap_or(u32::MAX)
                .saturating_mul(BITS_PER_VSCALE)
        };
        let lengths = self.record.vector_lengths.get_or_insert(VectorLengths {
            least: 0,
            most: u32::MAX,
        });
        lengths.least = lengths.least.max(bits(least));
        lengths.most = lengths
            .most
            .min(if most == 0 { u32::MAX } else { bits(most) });
    }

    /// A flaw here never fails the reading of a file, which older records have not done.
    pub(crate) fn note_outcome<E>(&mut self, outcome: Result<(), E>) {
        self.record.is_incomplete |= outcome.is_err();
    }

    pub(crate) fn finish(self) -> Assumptions {
        // A compiler's own helpers are weak or only declared, and may follow another convention.
        let convention = self.conventions.into_iter().flatten().next_back();
        Assumptions {
            convention: convention.unwrap_or_default(),
            ..self.record
        }
    }
}
