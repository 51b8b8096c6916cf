//! What well-known functions do, by their names.

use subtarget_rules::summary::{Fragments, Probe, marks_a_test};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// It tells which processor this is.
    Test,
    /// It never returns, and a sound run may end so.
    Exit,
    /// It aborts, throws or panics, as a program may that has found the processor too old.
    Abort,
    /// It reports a broken invariant, such as an index out of bounds.
    FailedCheck,
    Probe(Probe),
    Other,
}

impl Role {
    pub(super) fn of(name: &[u8]) -> Self {
        #[rustfmt::skip]
        const EXITS: &[&str] = &[
            "exit", "_exit", "_Exit", "quick_exit", "pthread_exit", "err", "errx", "verr", "verrx",
            "error", "die", "usage", "longjmp", "_longjmp", "siglongjmp", "__longjmp_chk", "execl",
            "execlp", "execv", "execve", "execvp",
        ];
        static EXIT_PARTS: Fragments = Fragments::new("fatal _die 7process4exit");
        const ABORTS: &[&str] = &["abort", "__cxa_throw", "__cxa_rethrow", "_ZSt9terminatev"];
        static ABORT_PARTS: Fragments =
            Fragments::new("__assert_fail 9panicking5panic 9panicking9panic_fmt begin_panic");
        static CHECKS: Fragments = Fragments::new(
            "_chk_fail _Unwind_Resume __cxa_bad_ __throw_
            __cxa_throw_bad_ __clang_call_terminate 4core9panicking unwrap_failed expect_failed
            handle_alloc_error 7raw_vec12handle_error slice_index_fail slice_error_fail",
        );
        let unversioned = &name[..memchr::memchr(b'@', name).unwrap_or(name.len())];
        let text = str::from_utf8(unversioned).unwrap_or_default();
        if let Some(probe) = Probe::of(text) {
            Self::Probe(probe)
        } else if ABORTS.contains(&text) || ABORT_PARTS.are_in(name) {
            Self::Abort
        } else if CHECKS.are_in(name) {
            Self::FailedCheck
        } else if EXITS.contains(&text) || EXIT_PARTS.are_in(name) {
            Self::Exit
        } else if marks_a_test(name) {
            Self::Test
        } else {
            Self::Other
        }
    }
}
