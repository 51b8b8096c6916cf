//! Vector-ABI names, each with a scalar type after a space or without. Whatever demangles is
//! mangled into a name that has the same parts.

#![no_main]

use std::hint::black_box;

use subtarget_rules::Toolchain;
use subtarget_rules::vector::{Demangler, mangle};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (name, scalar_type) = text.split_once(' ').unwrap_or((text, "double (double)"));
    for toolchain in Toolchain::ALL {
        let (mut first, mut second) = (Demangler::new(toolchain), Demangler::new(toolchain));
        black_box(first.demangle(name, Some(scalar_type)).ok());
        let Ok(function) = first.demangle(name, None) else {
            continue;
        };
        black_box((function.name.description(), function.name.warning()));
        let mangled = mangle(toolchain, &function.name).unwrap();
        assert_eq!(second.recognise(&mangled), Some(function.name));
    }
});
