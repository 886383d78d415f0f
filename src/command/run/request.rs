//! `request`: what a client must send. Nothing is ever sent.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value as Json;

use super::feeds::{Feeder, Feeds};
use crate::command::{Command, CommandError, Workspace, signature};
use crate::eval::{self, EvalError, Options};
use crate::format::{SignatureTensor, signature_tensors};
use crate::graph::Port;
use crate::report::{Report, Text, Tone, byte_size, json_text};
use crate::serving::{self, Content, Contents, SIZES};
use crate::tensor::{DType, Tensor};

/// A longer body would bury the rest, and one far longer does not fit in a shell's argument.
const LONGEST_INLINE: usize = 2000;

/// The most memory for a body's tensors, each element of which takes far more as JSON.
const LARGEST_BODY: u64 = 50_000_000;

/// Print a curl line that calls the model on TensorFlow Serving; nothing is sent
#[derive(Debug, Clone, Default, clap::Args)]
pub struct PrintRequest {
    /// The signature to call [default: serving_default, or the only one]
    #[arg(long, value_name = "SIGNATURE")]
    pub signature: Option<String>,
    /// Values of your own; the other inputs get plausible ones.
    #[command(flatten)]
    pub feeds: Feeds,
    /// The model's address [default: http://localhost:8501/v1/models/ and its folder's name]
    #[arg(long, value_name = "URL")]
    pub url: Option<String>,
}

/// The body of a REST predict call, in column form.
#[derive(Debug, Serialize)]
pub struct RequestBody {
    /// The signature's key.
    pub signature_name: String,
    /// The value of each input.
    pub inputs: BTreeMap<String, Json>,
    #[serde(skip)]
    url: String,
    /// A command that prints this body, if one can.
    #[serde(skip)]
    command: Option<String>,
    #[serde(skip)]
    notes: Vec<String>,
    #[serde(skip)]
    is_refused: bool,
}

/// A value for each input, in the signature's order.
type Values = Vec<(Port, Tensor)>;

/// One input of the signature.
struct Input<'a> {
    stated: &'a SignatureTensor,
    port: Port,
    content: Option<Content>,
}

/// A word as a shell takes it.
fn quoted(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "/:.,-_=@".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        word.into()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

impl PrintRequest {
    fn url(&self, workspace: &Workspace) -> Result<String, CommandError> {
        let file = &workspace.model()?.file;
        let file = std::path::absolute(file).unwrap_or_else(|_| file.clone());
        // Serving keeps each version in a numbered folder under the model's own.
        let mut folders = file.ancestors().skip(1).filter_map(|folder| folder.file_name()?.to_str());
        let name = folders.find(|name| name.parse::<u64>().is_err()).unwrap_or("model");
        let name = name.replace(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c), "_");
        let base = self.url.clone().unwrap_or_else(|| format!("http://localhost:8501/v1/models/{name}"));
        Ok(format!("{}:predict", base.trim_end_matches(":predict").trim_end_matches('/')))
    }

    /// The shell's form of this command, unless it depends on the session.
    fn command(&self, workspace: &Workspace) -> Option<String> {
        let model = workspace.model().ok()?;
        if !workspace.is_in_own_file() || self.feeds.feed.iter().any(|feed| feed.1.starts_with('$')) {
            return None;
        }
        let tags =
            model.meta.as_ref().filter(|_| model.tag_sets.len() > 1).map(|meta| meta.info.tags.join(","));
        let mut options = Vec::from_iter(tags.map(|tags| format!("--tags={tags}")));
        options.extend(self.signature.iter().map(|key| format!("--signature={key}")));
        options.extend(workspace.input_shapes.iter().rev().map(|shape| format!("--input-shape={shape}")));
        options.extend(self.feeds.options());
        let words = ["tfscope".into(), "request".into(), model.path.display().to_string(), "--json".into()];
        Some(words.iter().chain(&options).map(|word| quoted(word)).collect::<Vec<_>>().join(" "))
    }
}

/// Whether values that suit an input's dtype and shape could still be refused.
fn is_uncertain(feeder: &Feeder, input: &Input) -> bool {
    let Ok((dtype, shape)) = feeder.declared(input.port) else { return false };
    dtype == DType::STRING
        || shape.dims().is_none_or(|dims| dims.iter().skip(1).any(|dim| dim.known().is_none()))
}

fn zeros_like(tensor: &Tensor) -> Result<Tensor, String> {
    eval::parse_literal("0", tensor.dtype(), &tensor.shape(), LARGEST_BODY)
}

/// The user's values, and plausible ones for the other inputs.
fn filled(feeder: &Feeder, inputs: &[Input], size: u16) -> Result<Values, CommandError> {
    // The other inputs must have as many rows as the user's.
    let is_open = |input: &&Input| {
        input.stated.shape.dims().is_some_and(|dims| dims.first().is_some_and(|dim| dim.known().is_none()))
    };
    let rows =
        inputs.iter().filter(is_open).find_map(|input| feeder.fed.get(&input.port)?.dims().first().copied());
    let value = |input: &Input| {
        if let Some(own) = feeder.fed.get(&input.port) {
            return Ok((input.port, own.clone()));
        }
        let (dtype, shape) = feeder.declared(input.port)?;
        let made = serving::sample(
            dtype,
            &shape,
            input.content.as_ref(),
            [rows.unwrap_or(1), size.into()],
            LARGEST_BODY,
        );
        // The one entry of a sparse input must lie within its shape.
        let is_index = input.stated.alias.ends_with(".indices");
        let made = made.and_then(|made| if is_index { zeros_like(&made) } else { Ok(made) });
        let made = made.map_err(|reason| EvalError::Feed { name: input.stated.alias.clone(), reason });
        Ok((input.port, made.map_err(CommandError::failed)?))
    };
    inputs.iter().map(value).collect()
}

/// Runs the model on values of one size after another, until it takes them. Otherwise the first are given,
/// with the reason why they were refused.
fn tried(
    workspace: &Workspace,
    feeder: &Feeder,
    inputs: &[Input],
    fetches: &[Port],
    options: &Options,
) -> Result<(Values, Option<EvalError>), CommandError> {
    let first = filled(feeder, inputs, SIZES[0])?;
    if !inputs.iter().any(|input| is_uncertain(feeder, input)) {
        return Ok((first, None));
    }
    let mut refusal = None;
    for size in SIZES {
        let Ok(feeds) = filled(feeder, inputs, size) else { continue };
        if refusal.is_some() && feeds == first {
            break;
        }
        let request = eval::Request { fetches: fetches.into(), feeds: feeds.clone(), ..Default::default() };
        match eval::evaluate(workspace.model()?, request, options) {
            Ok(evaluation) if size == SIZES[0] && evaluation.tensors.iter().any(Tensor::is_empty) => {}
            Ok(_) => return Ok((feeds, None)),
            Err(EvalError::Cancelled(cancelled)) => return Err(cancelled.into()),
            Err(error @ EvalError::Failed { .. }) => drop(refusal.get_or_insert(error)),
            Err(error) => return Ok((filled(feeder, inputs, SIZES[1])?, refusal.or(Some(error)))),
        }
    }
    Ok((first, refusal))
}

/// How to give an input a value of one's own, if that is not plain.
fn advice(input: &Input) -> Option<String> {
    const LONGEST: usize = 400;
    let alias = &input.stated.alias;
    let content = input.content.as_ref().filter(|content| content.decoded().is_binary())?;
    let example = content.features().map(serving::example_json);
    let value =
        example.map_or("@FILE".into(), |json| if json.len() > LONGEST { "@FILE.json".into() } else { json });
    Some(format!("{alias} holds {content}. For your own: --feed {}", quoted(&format!("{alias}={value}"))))
}

impl Command for PrintRequest {
    type Report = RequestBody;

    fn run(self, workspace: &mut Workspace) -> Result<RequestBody, CommandError> {
        let model = workspace.model()?;
        let chosen =
            signature::choose(model, self.signature.as_deref())?.filter(|_| model.format.is_for_tensorflow);
        let Some((key, def)) =
            model.signatures().find(|own| chosen.is_some_and(|def| std::ptr::eq(own.1, def)))
        else {
            return Err(CommandError::Usage(format!(
                "{}: TensorFlow Serving takes only a SavedModel with a signature; `summary` lists this model's inputs",
                model.path.display()
            )));
        };
        let options = Options { task: workspace.task().clone(), ..Options::default() };
        let stated = signature_tensors(&def.inputs);
        let mut feeder = Feeder::new(workspace, &stated, true, &options);
        feeder.add_all(&self.feeds, self.feeds.archives()?)?;

        let contents = Contents::new(model).with_all_vocabularies();
        let input = |stated: &'_ SignatureTensor| {
            workspace.port(&stated.tensor).map(|port| (port, contents.of(port)))
        };
        let inputs =
            stated.iter().map(|stated| input(stated).map(|(port, content)| Input { stated, port, content }));
        let inputs = inputs.collect::<Result<Vec<_>, _>>()?;
        if let Some(&port) = feeder.fed.keys().find(|&&port| inputs.iter().all(|input| input.port != port)) {
            return Err(CommandError::Usage(format!(
                "{} is not an input of the signature",
                feeder.describe(port)?.1
            )));
        }
        let outputs = signature_tensors(&def.outputs);
        let fetches =
            outputs.iter().map(|output| workspace.port(&output.tensor)).collect::<Result<Vec<_>, _>>()?;
        let (values, refusal) = tried(workspace, &feeder, &inputs, &fetches, &options)?;

        let made_up = inputs.iter().filter(|input| !feeder.fed.contains_key(&input.port));
        let mut notes: Vec<_> = feeder.notes.iter().cloned().chain(made_up.filter_map(advice)).collect();
        let is_refused = matches!(refusal, Some(EvalError::Failed { .. }));
        notes.extend(refusal.map(|error| match is_refused {
            true => format!("Run here, these values fail; --feed gives others: {error}"),
            false => format!("These values could not be tried on the model: {error}"),
        }));
        let json = |(input, (_, tensor)): (&Input, &(Port, Tensor))| {
            let alias = &input.stated.alias;
            let is_number = |at| tensor.data().number(tensor.dtype(), at).is_some_and(f64::is_finite);
            if tensor.dtype() != DType::STRING && !(0..tensor.len()).all(is_number) {
                return Err(CommandError::Usage(format!(
                    "'{alias}' has values that JSON has no numbers for"
                )));
            }
            Ok((
                alias.clone(),
                serving::to_json(tensor, input.content.as_ref().is_some_and(Content::is_binary)),
            ))
        };
        Ok(RequestBody {
            signature_name: key.into(),
            inputs: inputs.iter().zip(&values).map(json).collect::<Result<_, _>>()?,
            url: self.url(workspace)?,
            command: self.command(workspace),
            notes,
            is_refused,
        })
    }
}

impl Report for RequestBody {
    /// All of it can be pasted into a shell.
    fn text(&self, out: &mut Text) {
        for line in self.notes.iter().flat_map(|note| note.lines()) {
            out.line(Tone::Dim, format_args!("# {line}"));
        }
        let body = json_text(self);
        let url = quoted(&self.url);
        match &self.command {
            _ if body.len() <= LONGEST_INLINE => {
                out.line(Tone::Plain, format_args!("curl {url} -d {}", quoted(&body)))
            }
            Some(command) => {
                out.line(
                    Tone::Dim,
                    format_args!("# The body has {}, so it is piped in.", byte_size(body.len() as u64)),
                );
                out.line(Tone::Plain, format_args!("{command} | curl {url} -d @-"));
            }
            None => {
                let lines = [&format!("curl {url} -d @- <<'END'"), &body, "END"];
                lines.into_iter().for_each(|line| out.line(Tone::Plain, line));
            }
        }
    }

    fn has_findings(&self) -> bool {
        self.is_refused
    }
}
