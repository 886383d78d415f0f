//! The language in which ops are specified: `values: N * T`, `T: {float, double} = DT_FLOAT`.

use nom::branch::alt;
use nom::bytes::complete::{tag, take_till, take_while1};
use nom::character::complete::{char, i64 as integer, multispace0};
use nom::combinator::{all_consuming, opt, rest, verify};
use nom::multi::separated_list1;
use nom::sequence::{delimited, preceded, terminated};
use nom::{IResult, Parser};

use super::{Release, check_attr};
use crate::names::identifier;
use crate::proto::attr_value::ListValue;
use crate::proto::op_def::{ArgDef, AttrDef};
use crate::proto::{AttrValue, OpDef, descriptor, text};
use crate::tensor::DType;

/// A fault in an op's specification.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SpecError(pub String);

/// Builds an op's definition from the specifications of its parts.
///
/// ```
/// use tfscope::schema::{OpBuilder, summarize_op};
/// let op = OpBuilder::new("Total").input("i: N * T").output("o: T").attr("N: int >= 2").attr("T: {float}").build()?;
/// assert_eq!(
///     summarize_op(&op),
///     "Op<name=Total; signature=i:N*T -> o:T; attr=N:int,min=2; attr=T:type,allowed=[DT_FLOAT]>"
/// );
/// # Ok::<(), tfscope::schema::SpecError>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct OpBuilder {
    op: OpDef,
    release: Release,
    attrs: Vec<String>,
    inputs: Vec<String>,
    outputs: Vec<String>,
}

impl OpBuilder {
    /// An op with no inputs, outputs or attrs yet.
    pub fn new(name: &str) -> Self {
        let op = OpDef { name: name.into(), ..OpDef::default() };
        Self { op, release: Release::newest(), attrs: Vec::new(), inputs: Vec::new(), outputs: Vec::new() }
    }

    /// Gives classes such as `numbertype` the members that they have in this release.
    pub fn release(self, release: Release) -> Self {
        Self { release, ..self }
    }

    /// Adds `name: TYPE [>= minimum] [= default]`.
    pub fn attr(mut self, spec: &str) -> Self {
        self.attrs.push(spec.into());
        self
    }

    /// Adds `name: TYPE`, `name: N * TYPE`, or either inside `Ref(...)`.
    pub fn input(mut self, spec: &str) -> Self {
        self.inputs.push(spec.into());
        self
    }

    /// Adds an output, written as an input is.
    pub fn output(mut self, spec: &str) -> Self {
        self.outputs.push(spec.into());
        self
    }

    /// Marks the op as having state or side effects.
    pub fn stateful(mut self) -> Self {
        self.op.is_stateful = true;
        self
    }

    /// Parses and checks every part.
    pub fn build(self) -> Result<OpDef, SpecError> {
        let mut op = self.op;
        let name = op.name.clone();
        let fail = |part: &str, spec: &str, reason| {
            SpecError(format!("{reason} from {part}(\"{spec}\") for Op {name}"))
        };
        let word = verify(identifier, |word: &str| word.starts_with(char::is_uppercase));
        if !name.starts_with('_') && all_consuming(separated_list1(char('>'), word)).parse(&name).is_err() {
            return Err(SpecError(format!("Invalid name: {name} (Did you use CamelCase?)")));
        }
        for spec in &self.attrs {
            let attr = parse_attr(spec, self.release).and_then(|attr| claim(&op, &attr.name).map(|()| attr));
            op.attr.push(attr.map_err(|reason| fail("Attr", spec, reason))?);
        }
        for spec in &self.inputs {
            let arg = parse_arg(spec, &mut op).map_err(|reason| fail("Input", spec, reason))?;
            op.input_arg.push(arg);
        }
        for spec in &self.outputs {
            let arg = parse_arg(spec, &mut op).map_err(|reason| fail("Output", spec, reason))?;
            op.output_arg.push(arg);
        }
        Ok(op)
    }
}

/// Attrs and args share one namespace.
fn claim(op: &OpDef, name: &str) -> Result<(), String> {
    let args = op.input_arg.iter().chain(&op.output_arg).map(|arg| &arg.name);
    match op.attr.iter().map(|attr| &attr.name).chain(args).any(|taken| taken == name) {
        true => Err(format!("Duplicate name: {name}")),
        false => Ok(()),
    }
}

type NomError<'a> = nom::error::Error<&'a str>;

fn token<'a, P: Parser<&'a str, Error = NomError<'a>>>(
    inner: P,
) -> impl Parser<&'a str, Output = P::Output, Error = NomError<'a>> {
    delimited(multispace0, inner, multispace0)
}

fn label(spec: &str) -> Result<(&str, &str), String> {
    terminated(token(identifier), token(char(':')))
        .parse(spec)
        .map_err(|_| "Trouble parsing '<name>:'".into())
}

fn nothing_left(rest: &str) -> Result<(), String> {
    if rest.is_empty() { Ok(()) } else { Err(format!("Extra '{rest}' unparsed at the end")) }
}

enum Base<'a> {
    Word(&'a str),
    Strings(Vec<&'a str>),
    Types(Vec<&'a str>),
}

fn base_type(text: &str) -> IResult<&str, Base<'_>> {
    fn set<'a>(
        item: impl Parser<&'a str, Output = &'a str, Error = NomError<'a>>,
    ) -> impl Parser<&'a str, Output = Vec<&'a str>, Error = NomError<'a>> {
        delimited(char('{'), separated_list1(char(','), token(item)), (opt(token(char(','))), char('}')))
    }
    let word = || take_while1(|c: char| c.is_ascii_lowercase() || c.is_ascii_digit());
    let quoted = |quote| delimited(char(quote), take_till(move |c| c == quote), char(quote));
    token(alt((
        set(alt((quoted('\''), quoted('"')))).map(Base::Strings),
        set(word()).map(Base::Types),
        word().map(Base::Word),
    )))
    .parse(text)
}

/// The members of a class of dtypes, which are those that an op defined with it allows.
fn class(name: &str, release: Release) -> Option<Vec<i32>> {
    let (op, attr) = match name {
        "numbertype" | "numerictype" => ("ApplyGradientDescent", "T"),
        "realnumbertype" => ("Less", "T"),
        "quantizedtype" => ("QuantizedRelu", "Tinput"),
        _ => return None,
    };
    let attr = release.op(op)?.attr.iter().find(|def| def.name == attr)?;
    Some(attr.allowed_values.as_ref()?.list()?.r#type.clone())
}

/// Each kind of attr, with the field of `AttrValue` that holds it.
const KINDS: [(&str, &str); 8] = [
    ("string", "s"),
    ("int", "i"),
    ("float", "f"),
    ("bool", "b"),
    ("type", "type"),
    ("shape", "shape"),
    ("tensor", "tensor"),
    ("func", "func"),
];

fn parse_attr(spec: &str, release: Release) -> Result<AttrDef, String> {
    let (text, name) = label(spec)?;
    if DType::from_name(name).is_some() {
        return Err(format!("Attr can't have name {name} that matches a data type"));
    }
    let trouble = || format!("Trouble parsing type string at '{text}'");
    let listed = delimited((tag("list"), token(char('('))), base_type, token(char(')')));
    let (text, (base, is_list)) = alt((listed.map(|base| (base, true)), base_type.map(|base| (base, false))))
        .parse(text)
        .map_err(|_| trouble())?;
    let types = |r#type| ("type", Some(ListValue { r#type, ..ListValue::default() }));
    let (kind, allowed) = match base {
        Base::Word(word) => class(word, release).map_or((word, None), types),
        Base::Strings(items) => (
            "string",
            Some(ListValue { s: items.into_iter().map(Vec::from).collect(), ..ListValue::default() }),
        ),
        Base::Types(items) => {
            let members = |&item| {
                class(item, release)
                    .or_else(|| Some(vec![DType::from_name(item)?.0]))
                    .ok_or_else(|| format!("Unrecognized type string '{item}'"))
            };
            types(items.iter().map(members).collect::<Result<Vec<_>, _>>()?.concat())
        }
    };
    let (_, field) = KINDS.into_iter().find(|known| known.0 == kind).ok_or_else(trouble)?;

    let bound = opt(preceded(tag::<_, _, NomError>(">="), token(integer))).parse(text);
    let (text, minimum) = bound.ok().filter(|_| is_list || kind == "int").unwrap_or((text, None));
    let mut attr = AttrDef {
        name: name.into(),
        r#type: if is_list { format!("list({kind})") } else { kind.into() },
        has_minimum: minimum.is_some(),
        minimum: minimum.unwrap_or(0),
        allowed_values: allowed.map(AttrValue::from),
        ..AttrDef::default()
    };
    let Ok((_, default)) = preceded(token(char('=')), rest).parse(text) else {
        return nothing_left(text).map(|()| attr);
    };
    let source =
        if is_list { format!("list {{ {field}: {default} }}") } else { format!("{field}: {default}") };
    let value =
        text::parse(&source, &descriptor::ATTR_VALUE).ok().filter(|_| is_list == default.starts_with('['));
    let value = value.ok_or_else(|| format!("Could not parse default value '{default}'"))?;
    check_attr(&value, &attr).map_err(|fault| fault.to_string())?;
    attr.default_value = Some(value);
    Ok(attr)
}

fn parse_arg(spec: &str, op: &mut OpDef) -> Result<ArgDef, String> {
    let (text, name) = label(spec)
        .and_then(|parsed| if parsed.1.contains(char::is_uppercase) { label("") } else { Ok(parsed) })?;
    claim(op, name)?;
    let plain = || (opt(terminated(token(identifier), char('*'))), token(identifier));
    let reference = delimited((tag("Ref"), token(char('('))), plain(), token(char(')')));
    let (rest, ((count, element), is_ref)) =
        alt((reference.map(|parts| (parts, true)), plain().map(|parts| (parts, false))))
            .parse(text)
            .map_err(|_| format!("Trouble parsing either a type or an attr name at '{text}'"))?;
    nothing_left(rest)?;

    let mut arg = ArgDef { name: name.into(), is_ref, ..ArgDef::default() };
    // Finds an attr of one of these kinds. One that gives a length must be at least 1 by default.
    let mut refer = |name: &str, kinds: &[&str]| {
        let attr = op
            .attr
            .iter_mut()
            .find(|attr| attr.name == name)
            .ok_or_else(|| format!("Reference to unknown attr '{name}'"))?;
        if !kinds.contains(&attr.r#type.as_str()) {
            return Err(format!(
                "Reference to attr '{name}' with type {} that isn't {}",
                attr.r#type,
                kinds.join(" or ")
            ));
        }
        if attr.r#type != "type" && !attr.has_minimum {
            (attr.has_minimum, attr.minimum) = (true, 1);
        }
        Ok(attr.r#type == "list(type)")
    };
    if let Some(count) = count {
        refer(count, &["int"])?;
        arg.number_attr = count.into();
    }
    match DType::from_name(element) {
        Some(dtype) if dtype.is_ref() => {
            return Err(format!("Illegal use of ref type '{dtype}'. Use 'Ref(type)' instead"));
        }
        Some(dtype) => arg.r#type = dtype.0,
        None if refer(element, if count.is_some() { &["type"] } else { &["type", "list(type)"] })? => {
            arg.type_list_attr = element.into()
        }
        None => arg.type_attr = element.into(),
    }
    op.is_stateful |= arg.r#type == DType::RESOURCE.0;
    Ok(arg)
}
