//! Questions and their answers as text, and its comparison with the text on record.

use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage, MessageDescriptor, SerializeOptions};
use serde_json::Value;
use subtarget_proto::{FILE_DESCRIPTOR_SET, Query};
use subtarget_server::{answer_locally, toolchains};

static API: LazyLock<DescriptorPool> =
    LazyLock::new(|| DescriptorPool::decode(FILE_DESCRIPTOR_SET).unwrap());

#[derive(Default)]
pub(crate) struct Transcript(String);

impl Transcript {
    /// Records the default toolchain's answer, and the lines in which each older one departs from
    /// the one before it.
    pub(crate) fn ask<Q: Query>(&mut self, request: Q) {
        let (service, rpc) = Q::PATH[1..].split_once('/').unwrap();
        let service = API.get_service_by_name(service).unwrap();
        let method = service.methods().find(|it| it.name() == rpc).unwrap();

        let mut shown = request.clone();
        for module in shown.modules_mut() {
            module.source = None;
        }
        let shown = to_json(&shown, method.input());
        write!(self.0, "\n{rpc} {}\n", one_line(&shown)).unwrap();

        let mut newer: Option<Vec<String>> = None;
        for toolchain in toolchains() {
            let mut request = to_dynamic(&request, method.input());
            if method.input().get_field_by_name("toolchain").is_some() {
                let name = prost_reflect::Value::String(toolchain.clone());
                request.set_field_by_name("toolchain", name);
            }
            let answer = match answer_locally(request.transcode_to::<Q>().unwrap(), &[]) {
                Ok(response) => lines(&to_json(&response, method.output())),
                Err(refusal) => vec![format!("refused: {}", refusal.message())],
            };
            let answer = answer.iter().map(|line| line.replace(&toolchain, "llvm-N"));
            let answer: Vec<_> = answer.collect();
            match &newer {
                None => self.push("", &answer),
                Some(newer) => {
                    let lost = newer.iter().filter(|line| !answer.contains(line));
                    self.push(&format!("{toolchain} - "), lost);
                    let gained = answer.iter().filter(|line| !newer.contains(line));
                    self.push(&format!("{toolchain} + "), gained);
                }
            }
            newer = Some(answer);
        }
    }

    /// Says what the next question's files hold.
    pub(crate) fn introduce(&mut self, legend: &str) {
        write!(self.0, "\n# {legend}").unwrap();
    }

    pub(crate) fn push<'a>(&mut self, prefix: &str, lines: impl IntoIterator<Item = &'a String>) {
        for line in lines {
            writeln!(self.0, "  {prefix}{line}").unwrap();
        }
    }

    /// Fails unless `answers/NAME.txt` says the same. A new version, or no file, records it anew.
    pub(crate) fn compare_with(self, name: &str) {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/recorded/answers");
        let path = folder.join(name).with_extension("txt");
        let heading = format!("rules {}\n", subtarget_rules::VERSION);
        let current = heading.clone() + &self.0;
        let recorded = fs::read_to_string(&path).unwrap_or_default();
        if !recorded.starts_with(&heading) {
            fs::create_dir_all(folder).unwrap();
            fs::write(&path, current).unwrap();
            panic!("recorded anew; review and commit {}", path.display());
        }
        for (now, before) in current.split("\n\n").zip(recorded.split("\n\n")) {
            assert!(
                now == before,
                "an answer changed from\n{before}\nto\n{now}\n\
                 Raise subtarget_rules::VERSION. If only the questions or a record's version \
                 changed, delete {} instead.",
                path.display()
            );
        }
        assert_eq!(current.len(), recorded.len(), "the questions changed");
    }
}

fn to_dynamic(message: &impl Message, descriptor: MessageDescriptor) -> DynamicMessage {
    DynamicMessage::decode(descriptor, message.encode_to_vec().as_slice()).unwrap()
}

/// Fields that have their default are left out, so a new field changes only the answers that set it.
fn to_json(message: &impl Message, descriptor: MessageDescriptor) -> Value {
    let options = SerializeOptions::new().use_proto_field_name(true);
    let mut json = to_dynamic(message, descriptor)
        .serialize_with_options(serde_json::value::Serializer, &options)
        .unwrap();
    json.sort_all_objects();
    json
}

/// A line for each field, or for each entry of a list of findings or other long messages.
fn lines(message: &Value) -> Vec<String> {
    let fields = message.as_object().unwrap().iter();
    let fields = fields.flat_map(|(name, value)| {
        let entries = match value {
            Value::Array(list) if list.iter().any(|it| it.to_string().len() > 100) => &list[..],
            value => std::slice::from_ref(value),
        };
        entries
            .iter()
            .map(move |it| format!("{name}: {}", one_line(it)))
    });
    fields.collect()
}

fn one_line(value: &Value) -> String {
    match value {
        Value::Object(fields) if fields.len() == 1 => {
            let (name, only) = fields.iter().next().unwrap();
            match name.as_str() {
                "module" | "name" => one_line(only),
                _ => format!("{{{name}={}}}", one_line(only)),
            }
        }
        Value::Object(fields) => {
            let fields = fields
                .iter()
                .map(|(name, it)| format!("{name}={}", one_line(it)));
            format!("{{{}}}", Vec::from_iter(fields).join(" "))
        }
        Value::Array(list) => format!("[{}]", Vec::from_iter(list.iter().map(one_line)).join(" ")),
        Value::String(word) if !word.is_empty() && !word.contains(char::is_whitespace) => {
            word.clone()
        }
        other => other.to_string(),
    }
}
