//! Compiles `proto/` into prost types, the number of each field, and the tables that text and JSON are read with.

use std::{error::Error, fmt::Write, fs, path::Path};

use prost_types::field_descriptor_proto::{Label, Type};
use prost_types::{DescriptorProto, EnumDescriptorProto};

pub fn write(out: &Path) -> Result<(), Box<dyn Error>> {
    let files = protox::compile(["saved_model.proto", "checkpoint.proto", "registry.proto"], ["proto"])?;

    let mut tables = String::new();
    let mut by_name = String::new();
    for file in &files.file {
        for enumeration in &file.enum_type {
            write_enum(&mut tables, "", enumeration)?;
        }
        for message in &file.message_type {
            write_message(&mut tables, &mut by_name, "", message)?;
        }
    }
    writeln!(tables, "pub(super) static BY_FULL_NAME: &[(&str, &MessageType)] = &[{by_name}];")?;
    fs::write(out.join("tables.rs"), tables)?;

    let mut numbers = String::new();
    let walked = protox::compile(["event.proto", "collections.proto", "example.proto"], ["proto"])?;
    for file in files.file.iter().chain(walked.file.iter().filter(|file| !files.file.contains(file))) {
        file.message_type.iter().try_for_each(|message| write_numbers(&mut numbers, message))?;
    }
    fs::write(out.join("numbers.rs"), numbers)?;

    prost_build::Config::new()
        .out_dir(out)
        .btree_map(["."])
        // Unlike prost's own, a derived `Debug` is compiled only where it is used.
        .skip_debug(["."])
        .type_attribute(".", "#[derive(Debug)]")
        // Unboxed, these would make every attr several hundred bytes large.
        .boxed(".tensorflow.AttrValue.value.list")
        .boxed(".tensorflow.AttrValue.value.tensor")
        .compile_fds(files)?;
    Ok(())
}

/// `.tensorflow.OpDef.ArgDef` becomes `OP_DEF_ARG_DEF`.
fn static_name(path: &str) -> String {
    let mut name = String::new();
    for letter in path.trim_start_matches(".tensorflow").chars().filter(|&c| c != '.') {
        if letter.is_uppercase() && !name.is_empty() {
            name.push('_');
        }
        name.push(letter.to_ascii_uppercase());
    }
    name
}

/// `.OpDef.ArgDef` becomes `op_def::ArgDef`, as prost names it.
fn rust_path(parent: &str, name: &str) -> String {
    let modules = parent.split('.').skip(1).map(|outer| static_name(outer).to_lowercase() + "::");
    modules.collect::<String>() + name
}

fn write_numbers(out: &mut String, message: &DescriptorProto) -> std::fmt::Result {
    writeln!(out, "pub mod {} {{", static_name(message.name()).to_lowercase())?;
    for field in &message.field {
        writeln!(out, "pub const {}: u32 = {};", field.name().to_uppercase(), field.number())?;
    }
    message.nested_type.iter().try_for_each(|nested| write_numbers(out, nested))?;
    writeln!(out, "}}")
}

fn write_enum(out: &mut String, parent: &str, enumeration: &EnumDescriptorProto) -> std::fmt::Result {
    let name = enumeration.name();
    let values: Vec<_> = enumeration.value.iter().map(|value| (value.name(), value.number())).collect();
    let id = static_name(&format!("{parent}.{name}"));
    writeln!(out, "pub(crate) static {id}: EnumType = EnumType {{ name: {name:?}, values: &{values:?} }};")
}

fn write_message(
    out: &mut String,
    by_name: &mut String,
    parent: &str,
    message: &DescriptorProto,
) -> std::fmt::Result {
    let name = message.name();
    let path = format!("{parent}.{name}");
    let is_map_entry = message.options.as_ref().is_some_and(|options| options.map_entry());
    let id = static_name(&path);
    if !is_map_entry {
        let package = if matches!(name, "Any" | "BoolValue") { "google.protobuf" } else { "tensorflow" };
        writeln!(by_name, "(\"{package}{path}\", &{id}),")?;
        let rust_type = rust_path(parent, name);
        writeln!(out, "impl Described for proto::{rust_type} {{ const TYPE: &MessageType = &{id}; }}")?;
    }
    // TensorFlow declares its debug info in proto2, whose strings may hold any bytes.
    let checks_utf8 = !path.starts_with(".GraphDebugInfo");
    writeln!(out, "/// The fields of `{name}`.\npub static {id}: MessageType = MessageType {{")?;
    writeln!(out, "name: {name:?}, is_map_entry: {is_map_entry}, checks_utf8: {checks_utf8}, fields: &[")?;
    for field in &message.field {
        let kind = match field.r#type() {
            Type::Message => format!("Message(&{})", static_name(field.type_name())),
            Type::Enum => format!("Enum(&{})", static_name(field.type_name())),
            scalar => format!("{scalar:?}"),
        };
        writeln!(
            out,
            "FieldType {{ name: {:?}, number: {}, kind: FieldKind::{kind}, repeated: {}, oneof: {:?} }},",
            field.name(),
            field.number(),
            field.label() == Label::Repeated,
            field.oneof_index,
        )?;
    }
    writeln!(out, "] }};")?;
    for enumeration in &message.enum_type {
        write_enum(out, &path, enumeration)?;
    }
    message.nested_type.iter().try_for_each(|nested| write_message(out, by_name, &path, nested))
}
