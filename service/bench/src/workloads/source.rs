//! Random C: functions of nested statements over a record type, which call across units.
//!
//! The code is compiled and linked, never run. It has no string literals or `static` items, whose
//! names ThinLTO would keep apart by a module hash that all copies of a unit share.

use fastrand::Rng;

/// Starts every name, to be replaced in the bitcode.
pub(super) const PACKAGE: &str = "libXXXX";

const HEADERS: [&str; 4] = ["math", "stdio", "stdlib", "string"];
const FIELD_TYPES: [&str; 5] = ["int", "unsigned", "short", "long", "unsigned char"];
const FIELDS: usize = 8;
const OPERATORS: [&str; 7] = ["+", "-", "*", "^", "&", "|", "+"];
const EXTENSIONS: [&str; 4] = ["v", "zbc", "zbb", "zfa"];
const VERBS: [&str; 6] = ["decode", "update", "scan", "balance", "flush", "measure"];

pub(super) fn unit(number: usize, units: usize) -> String {
    let mut rng = Rng::with_seed(number as u64);
    let record = format!("struct {PACKAGE}_state{number}");
    let mut text = HEADERS.map(|it| format!("#include <{it}.h>\n")).concat();
    text += &format!("{record} {{\n  {record} *parent;\n  double *weights;\n  char label[32];\n");
    for field in 0..FIELDS {
        text += &format!("  {} field{field};\n", pick(&mut rng, &FIELD_TYPES));
    }
    text += "};\n";

    let entry = |unit| format!("{PACKAGE}_unit{unit}_entry");
    let callees: Vec<_> = (1..4)
        .map(|step| entry((number + step * 7) % units))
        .collect();
    for callee in &callees {
        text += &format!("long {callee}(void *, char *, long);\n");
    }
    // Most files of a project are small, and a few are large.
    let functions = 4 + (rng.f64().powi(2) * 80.0) as usize;
    let mut writer = Writer { rng, callees };
    for index in 0..functions {
        let name = match functions - index {
            1 => entry(number),
            _ => format!(
                "{PACKAGE}_unit{number}_{}{index}",
                pick(&mut writer.rng, &VERBS)
            ),
        };
        text += &writer.function(&name, &record);
        writer.callees.push(name);
    }
    text
}

fn pick<'a, T>(rng: &mut Rng, items: &'a [T]) -> &'a T {
    &items[rng.usize(..items.len())]
}

struct Writer {
    rng: Rng,
    callees: Vec<String>,
}

impl Writer {
    fn function(&mut self, name: &str, record: &str) -> String {
        let extension = pick(&mut self.rng, &EXTENSIONS);
        let attribute = match self.rng.u8(..50) {
            0 => format!("__attribute__((target(\"arch=+{extension}\")))"),
            1 | 2 => "__attribute__((noinline))".to_owned(),
            _ => String::new(),
        };
        let body: String = (0..3).map(|_| self.statement(2)).collect();
        format!(
            "{attribute} long {name}(void *handle, char *buffer, long size) {{\n\
             {record} *state = handle;\nlong total = 0;\n{body}return total;\n}}\n"
        )
    }

    fn statement(&mut self, depth: u8) -> String {
        let (field, value) = (self.field(), self.expression(2));
        match self.rng.u8(..if depth == 0 { 8 } else { 13 }) {
            0 | 1 => format!("{field} = {value};\n"),
            2 => format!("total += buffer[{value}];\n"),
            3 => {
                let callee = pick(&mut self.rng, &self.callees);
                format!("total ^= {callee}(state->parent, buffer, {value});\n")
            }
            4 => format!("state->weights[{field}] = log({value});\n"),
            5 => format!("memmove(buffer, state->label, {field} & 31);\n"),
            6 => format!("total += snprintf(buffer, size, state->label, {value});\n"),
            7 => format!("if ({field} > {value}) {{ free(state->weights); return -1; }}\n"),
            8 | 9 => {
                let (then, otherwise) = (self.statement(depth - 1), self.statement(depth - 1));
                format!("if ({field} < {value}) {{\n{then}}} else {{\n{otherwise}}}\n")
            }
            10 | 11 => {
                let body = self.statement(depth - 1);
                format!("for (long i = 0; i < {field}; i++) {{\ntotal += buffer[i];\n{body}}}\n")
            }
            _ => {
                let body = self.statement(depth - 1);
                format!("while (state->parent) {{\n{body}state = state->parent;\n}}\n")
            }
        }
    }

    fn expression(&mut self, depth: u8) -> String {
        match self.rng.u8(..if depth == 0 { 4 } else { 7 }) {
            0 => self.field(),
            1 => "total".to_owned(),
            2 => "size".to_owned(),
            3 => format!("{}L", self.rng.u16(1..)),
            _ => {
                let (left, right) = (self.expression(depth - 1), self.expression(depth - 1));
                format!("({left} {} {right})", pick(&mut self.rng, &OPERATORS))
            }
        }
    }

    fn field(&mut self) -> String {
        format!("state->field{}", self.rng.usize(..FIELDS))
    }
}
