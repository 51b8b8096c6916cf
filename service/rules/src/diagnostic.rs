//! What the rules say about their inputs: findings, and refusals to judge.

use crate::Text;

macro_rules! codes {
    ($($variant:ident = $name:literal,)*) => {
        /// The kind of a finding. Its name is a promise; `docs/diagnostics.md` explains each.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Code {
            $($variant,)*
        }

        impl Code {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

codes! {
    AbiConflict = "abi-conflict",
    AbiIgnored = "abi-ignored",
    AbiMismatch = "abi-mismatch",
    ArchUnderstated = "arch-understated",
    ArchiveUnindexed = "archive-unindexed",
    AtomicAbiMismatch = "atomic-abi-mismatch",
    AtomicAbiUnknown = "atomic-abi-unknown",
    AttributeConflict = "attribute-conflict",
    BaselineUnverified = "baseline-unverified",
    BitcodeTooNew = "bitcode-too-new",
    CallMismatch = "call-mismatch",
    CodeObjectMismatch = "code-object-mismatch",
    ComdatFeaturesDiffer = "comdat-features-differ",
    DenormalModeChanged = "denormal-mode-changed",
    DenormalsFlushed = "denormals-flushed",
    DispatchAssumed = "dispatch-assumed",
    DuplicateSymbol = "duplicate-symbol",
    ExceedsBaseline = "exceeds-baseline",
    ExtensionConflict = "extension-conflict",
    ExtensionVersionMismatch = "extension-version-mismatch",
    FastMathDropped = "fast-math-dropped",
    FunctionExceedsBaseline = "function-exceeds-baseline",
    InlineDenormalMismatch = "inline-denormal-mismatch",
    InlineFeaturesMissing = "inline-features-missing",
    InlineForbidden = "inline-forbidden",
    InlineModeMismatch = "inline-mode-mismatch",
    InlineStrictfp = "inline-strictfp",
    InputRefused = "input-refused",
    InputUnjudged = "input-unjudged",
    InputUnverified = "input-unverified",
    InvalidArch = "invalid-arch",
    InvalidParameterList = "invalid-parameter-list",
    InvalidScalarType = "invalid-scalar-type",
    InvalidTargetId = "invalid-target-id",
    InvalidVectorName = "invalid-vector-name",
    IsaInferred = "isa-inferred",
    LandingPadConflict = "landing-pad-conflict",
    LibcallsUnverified = "libcalls-unverified",
    LibrariesUnverified = "libraries-unverified",
    LtoPluginMissing = "lto-plugin-missing",
    LtoVersionMismatch = "lto-version-mismatch",
    MemberTooNew = "member-too-new",
    ModuleFlagConflict = "module-flag-conflict",
    NativeCpu = "native-cpu",
    NearestRelease = "nearest-release",
    NoModules = "no-modules",
    NotPositionIndependent = "not-position-independent",
    OptionUnmodelled = "option-unmodelled",
    PatternUnmatched = "pattern-unmatched",
    PauthMismatch = "pauth-mismatch",
    ProfileMismatch = "profile-mismatch",
    PropertyConflict = "property-conflict",
    ProtectionDropped = "protection-dropped",
    StackAlignMismatch = "stack-align-mismatch",
    TargetIdMismatch = "target-id-mismatch",
    TargetMismatch = "target-mismatch",
    ThreadLocalMismatch = "thread-local-mismatch",
    TypeSizeMismatch = "type-size-mismatch",
    UndefinedSymbol = "undefined-symbol",
    UndefinedVersion = "undefined-version",
    UnguardedInstructions = "unguarded-instructions",
    UnknownAttribute = "unknown-attribute",
    UnknownCpu = "unknown-cpu",
    UnknownFeature = "unknown-feature",
    VectorFunctionUnresolved = "vector-function-unresolved",
    VectorTypeMismatch = "vector-type-mismatch",
    XlenMismatch = "xlen-mismatch",
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Severity {
    Note,
    Warning,
    Error,
}

/// A finding about well-formed inputs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub severity: Severity,
    pub code: Code,
    /// Names the files on both sides, and their values.
    pub message: Text,
    /// What to change, with the flag where there is one.
    pub help: Text,
    /// The modules at fault.
    pub modules: Vec<Text>,
    /// The first of `modules` is only the one that the others differ from.
    pub has_measure: bool,
    /// Context that stands on lines of its own, such as the chain that pulled an archive member.
    pub notes: Vec<Text>,
    /// The error says only that the linker will refuse, so running the linker does no harm.
    pub linker_decides: bool,
}

impl Diagnostic {
    fn new(severity: Severity, code: Code, message: impl Into<Text>) -> Self {
        Self {
            severity,
            code,
            message: message.into(),
            help: Text::default(),
            modules: Vec::new(),
            has_measure: false,
            notes: Vec::new(),
            linker_decides: false,
        }
    }

    pub fn error(code: Code, message: impl Into<Text>) -> Self {
        Self::new(Severity::Error, code, message)
    }

    pub fn warning(code: Code, message: impl Into<Text>) -> Self {
        Self::new(Severity::Warning, code, message)
    }

    pub(crate) fn note(code: Code, message: impl Into<Text>) -> Self {
        Self::new(Severity::Note, code, message)
    }

    #[must_use]
    pub fn with_help(mut self, help: impl Into<Text>) -> Self {
        self.help = help.into();
        self
    }

    #[must_use]
    pub(crate) fn left_to_linker(mut self) -> Self {
        self.linker_decides = true;
        self
    }

    #[must_use]
    pub(crate) fn blaming(mut self, modules: impl IntoIterator<Item = impl Into<Text>>) -> Self {
        self.modules.extend(modules.into_iter().map(Into::into));
        self
    }
}

/// Whether no diagnostic is an error.
pub fn is_sound(diagnostics: &[Diagnostic]) -> bool {
    diagnostics
        .iter()
        .all(|found| found.severity != Severity::Error)
}

/// Why a question has no answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub kind: RefusalKind,
    /// The position of the file that it is about, if it is about one.
    pub input: Option<usize>,
    pub message: Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RefusalKind {
    /// The question is malformed, whatever its files hold.
    Request,
    /// There are no rules for the target or the kind of file, which may well be sound.
    Unsupported,
    /// No compiler would write such a file.
    Damaged,
}

impl Refusal {
    pub(crate) fn request(message: Text) -> Self {
        Self {
            kind: RefusalKind::Request,
            input: None,
            message,
        }
    }

    pub(crate) fn unsupported(input: impl Into<Option<usize>>, message: Text) -> Self {
        Self {
            kind: RefusalKind::Unsupported,
            input: input.into(),
            message,
        }
    }

    pub(crate) fn damaged(input: usize, message: Text) -> Self {
        Self {
            kind: RefusalKind::Damaged,
            input: Some(input),
            message,
        }
    }
}
