//! One-line forms of nodes, ops and attr values, spelt as in TensorFlow's messages.

use std::fmt::Write;

use crate::proto::attr_value::{ListValue, Value};
use crate::proto::{AttrValue, NameAttrList, NodeDef, OpDef, TensorProto, op_def::ArgDef};
use crate::sort::SharedSort;
use crate::tensor::{DType, Data, Shape, TensorHandle};

/// How errors mention a node: `{{node NAME}}`.
pub fn node_for_error(name: &str) -> String {
    format!("{{{{node {name}}}}}")
}

/// `{{node n}} = Op[T=DT_FLOAT, _device="/cpu:0"](a, b:1, ^c)`
pub fn summarize_node(node: &NodeDef) -> String {
    summarize_node_with(node, |_, value| summarize_attr(value))
}

/// As [`summarize_node`], for a node some of whose attr values are kept elsewhere.
pub fn summarize_node_with(node: &NodeDef, summarize: impl Fn(&str, &AttrValue) -> String) -> String {
    let mut attrs: Vec<_> =
        node.attr.iter().map(|(name, value)| format!("{name}={}", summarize(name, value))).collect();
    if !node.device.is_empty() {
        attrs.push(format!("_device=\"{}\"", node.device));
    }
    format!("{} = {}[{}]({})", node_for_error(&node.name), node.op, attrs.join(", "), node.input.join(", "))
}

/// `Op<name=AddN; signature=inputs:N*T -> sum:T; attr=N:int,min=1; ...>`
pub fn summarize_op(op: &OpDef) -> String {
    let args = |args: &[ArgDef]| {
        // TensorFlow leaves out the attr of a type list.
        let arg = |arg: &ArgDef| format!("{}:{}", arg.name, arg_type(arg, "", "*"));
        args.iter().map(arg).collect::<Vec<_>>().join(", ")
    };
    let mut text =
        format!("Op<name={}; signature={} -> {}", op.name, args(&op.input_arg), args(&op.output_arg));
    for attr in &op.attr {
        let _ = write!(text, "; attr={}:{}", attr.name, attr.r#type);
        text.extend(attr.default_value.as_ref().map(|value| format!(",default={}", summarize_attr(value))));
        text.extend(attr.has_minimum.then(|| format!(",min={}", attr.minimum)));
        text.extend(attr.allowed_values.as_ref().map(|value| format!(",allowed={}", summarize_attr(value))));
    }
    let flags = [
        ("is_commutative", op.is_commutative),
        ("is_aggregate", op.is_aggregate),
        ("is_stateful", op.is_stateful),
        ("allows_uninitialized_input", op.allows_uninitialized_input),
        ("is_distributed_communication", op.is_distributed_communication),
    ];
    text.extend(flags.iter().filter(|flag| flag.1).map(|flag| format!("; {}=true", flag.0)));
    text + ">"
}

/// An arg's type in the op-spec language, such as `Ref(N * T)`.
pub fn summarize_arg(arg: &ArgDef) -> String {
    arg_type(arg, &arg.type_list_attr, " * ")
}

fn arg_type(arg: &ArgDef, type_list: &str, times: &str) -> String {
    let element =
        if arg.r#type != 0 { DType(arg.r#type).to_string() } else { format!("{}{type_list}", arg.type_attr) };
    let all =
        if arg.number_attr.is_empty() { element } else { format!("{}{times}{element}", arg.number_attr) };
    if arg.is_ref { format!("Ref({all})") } else { all }
}

/// An attr value, with long strings, lists and tensors cut short.
pub fn summarize_attr(attr: &AttrValue) -> String {
    match &attr.value {
        None => "<Unknown AttrValue type>".into(),
        Some(Value::S(bytes)) => quoted(bytes),
        Some(Value::I(int)) => int.to_string(),
        Some(Value::F(float)) => single(*float),
        Some(Value::B(flag)) => flag.to_string(),
        Some(Value::Type(number)) => DType(*number).enum_name().into(),
        Some(Value::Shape(shape)) => Shape::from(shape).to_string(),
        Some(Value::Tensor(proto)) => tensor_proto(proto),
        Some(Value::Placeholder(name)) => format!("${name}"),
        Some(Value::Func(function)) => call(function),
        Some(Value::List(values)) => list(values),
    }
}

fn list(list: &ListValue) -> String {
    const LONG: usize = 30;
    let kinds: [Vec<String>; 8] = [
        list.s.iter().map(|bytes| quoted(bytes)).collect(),
        list.i.iter().map(i64::to_string).collect(),
        list.f.iter().copied().map(single).collect(),
        list.b.iter().map(bool::to_string).collect(),
        list.r#type.iter().map(|&number| DType(number).enum_name().into()).collect(),
        list.shape.iter().map(|shape| Shape::from(shape).to_string()).collect(),
        list.tensor.iter().map(tensor_proto).collect(),
        list.func.iter().map(call).collect(),
    ];
    let items = kinds.into_iter().find(|items| !items.is_empty()).unwrap_or_default();
    if items.len() < LONG {
        return format!("[{}]", items.join(", "));
    }
    let hash = farmhash::fingerprint64(items.join(",").as_bytes());
    format!("[{}, ..., {}]{{attr_hash={hash}}}", items[..5].join(", "), items[items.len() - 5..].join(", "))
}

fn call(function: &NameAttrList) -> String {
    let mut attrs: Vec<_> =
        function.attr.iter().map(|(name, value)| format!("{name}={}", summarize_attr(value))).collect();
    attrs.shared_sort();
    format!("{}[{}]", function.name, attrs.join(", "))
}

fn escape_into(text: &mut String, byte: u8) {
    match byte {
        b'\n' | b'\r' | b'\t' | b'"' | b'\'' | b'\\' | 0x20..=0x7e => {
            text.extend(byte.escape_ascii().map(char::from))
        }
        _ => text.push_str(&format!("\\{byte:03o}")),
    }
}

fn quoted(bytes: &[u8]) -> String {
    let mut text = String::new();
    bytes.iter().for_each(|&byte| escape_into(&mut text, byte));
    if text.len() >= 80 {
        format!("\"{}...{}\"", &text[..10], &text[text.len() - 10..])
    } else {
        format!("\"{text}\"")
    }
}

/// C's `%.{digits}g`.
pub fn format_float(value: f64, digits: usize) -> String {
    let scientific = format!("{value:.*e}", digits.max(1) - 1);
    let Some((mantissa, Ok(exponent))) = scientific.split_once('e').map(|(m, e)| (m, e.parse::<i32>()))
    else {
        return scientific.to_lowercase();
    };
    let trim = |text: &str| {
        if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { text }.to_owned()
    };
    if (-4..digits as i32).contains(&exponent) {
        trim(&format!("{value:.*}", (digits as i32 - 1 - exponent) as usize))
    } else {
        format!("{}e{exponent:+03}", trim(mantissa))
    }
}

fn single(value: f32) -> String {
    let short = format_float(value.into(), 6);
    if short.parse() == Ok(value) { short } else { format_float(value.into(), 9) }
}

fn double(value: f64) -> String {
    let short = format_float(value, 15);
    if short.parse() == Ok(value) { short } else { format_float(value, 17) }
}

fn tensor_proto(proto: &TensorProto) -> String {
    match TensorHandle::from_proto(proto) {
        Ok(handle) => summarize_tensor(&handle),
        Err(error) => format!("<Invalid TensorProto: {error}>"),
    }
}

/// `Tensor<type: float shape: [2,2] values: [1 2][3...]...>`. Reads at most three elements.
pub fn summarize_tensor(tensor: &TensorHandle) -> String {
    let (dtype, shape) = (tensor.dtype(), tensor.shape());
    let data = match tensor.read(0..3) {
        Ok(data) => data,
        Err(error) => return format!("<Invalid TensorProto: {error}>"),
    };
    // A row opens at each multiple of its size, and closes at the next or at the last value shown.
    let inner_dims = tensor.dims().get(1..).unwrap_or_default();
    let row_sizes: Vec<usize> = (0..inner_dims.len())
        .map(|from| inner_dims[from..].iter().fold(1usize, |a, &b| a.saturating_mul(b)))
        .collect();
    let rows_starting_at =
        |index: usize| row_sizes.iter().filter(|&&size| index.is_multiple_of(size)).count();
    let mut values = String::new();
    for index in 0..data.len() {
        match rows_starting_at(index) {
            0 if index > 0 => values.push(' '),
            rows => values.push_str(&"[".repeat(rows)),
        }
        values.push_str(&element(&data, dtype, index));
        let closed = rows_starting_at(index + 1);
        if index + 1 < data.len() {
            values.push_str(&"]".repeat(closed));
        } else {
            values.push_str(if closed == 0 && !row_sizes.is_empty() { "..." } else { "" });
            values.push_str(&"]".repeat(row_sizes.len()));
        }
    }
    let more = if tensor.elements() > data.len() as u64 { "..." } else { "" };
    format!("Tensor<type: {dtype} shape: {shape} values: {values}{more}>")
}

fn element(data: &Data, dtype: DType, index: usize) -> String {
    let number = data.number(dtype, index);
    match (data, dtype) {
        (Data::Str(strings), _) => {
            let mut text = String::new();
            for chunk in strings[index].utf8_chunks() {
                chunk
                    .valid()
                    .chars()
                    .for_each(|c| if c.is_ascii() { escape_into(&mut text, c as u8) } else { text.push(c) });
                chunk.invalid().iter().for_each(|&byte| escape_into(&mut text, byte));
            }
            Some(text)
        }
        (_, DType::QINT32 | DType::FLOAT8_E4M3FNUZ | DType::FLOAT8_E5M2FNUZ) => None,
        (_, DType::DOUBLE) => number.map(double),
        _ if dtype.is_float() => number.map(|value| single(value as f32)),
        _ => data.integer(index).map(|value| value.to_string()),
    }
    .unwrap_or_else(|| "?".into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tensor::Tensor;

    #[test]
    fn floats_print_as_c_does() {
        let values = [1.0, 0.0001, 1e-5, 1e6, 1234567.0, 1.0 / 3.0, -0.0, f32::NEG_INFINITY, f32::NAN];
        assert_eq!(
            values.map(single),
            ["1", "0.0001", "1e-05", "1e+06", "1234567", "0.333333343", "-0", "-inf", "nan"]
        );
    }

    #[test]
    fn long_lists_and_strings_are_cut() {
        let numbers: Vec<i64> = (0..30).collect();
        let want = "[0, 1, 2, 3, 4, ..., 25, 26, 27, 28, 29]{attr_hash=6212846312491382606}";
        assert_eq!(summarize_attr(&numbers[..].into()), want);
        assert_eq!(summarize_attr(&"é\n".into()), r#""\303\251\n""#);
        assert_eq!(summarize_attr(&"ab".repeat(40).as_str().into()), r#""ababababab...ababababab""#);
    }

    #[test]
    fn tensors_show_three_values_in_their_rows() {
        let cases: [(&[usize], &str); 7] = [
            (&[], "1"),
            (&[0], ""),
            (&[4], "1 2 3..."),
            (&[3, 1], "[1][2][3]"),
            (&[2, 2], "[1 2][3...]..."),
            (&[2, 3], "[1 2 3]..."),
            (&[2, 2, 2], "[[1 2][3...]]..."),
        ];
        for (dims, want) in cases {
            let tensor =
                Tensor::from_vec(dims, (1..=dims.iter().product::<usize>() as i32).collect()).unwrap();
            assert_eq!(
                summarize_attr(&(&tensor).into()),
                format!("Tensor<type: int32 shape: {} values: {want}>", tensor.shape())
            );
        }
    }
}
