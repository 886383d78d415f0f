//! What `load_model` would run, what it must be given, and what it would refuse.

use super::effects::OUTSIDE;
use super::python::LAMBDA;
use super::{Context, Rule};
use crate::catalog::keras::Version;
use crate::check::keras::{Obstacle, ObstacleKind, Review};
use crate::diagnostic::{Finding, Severity};
use crate::format::keras::json::{self, class_of};
use crate::format::keras::{Keras, Packaging};

pub(super) const RULES: &[&Rule] = &[&IMPORT, &CUSTOM, &WRONG_FORMAT, &REFUSED, &DIFFERS];

const IMPORT: Rule = Rule::warning(
    "keras-import",
    "A Keras file has the loader import or call other code",
    "Each object in a configuration names its Python module. Keras 2, and Keras 3 before 3.9, import whichever one is \
     named and call what they find, even in safe mode. That is usual for a custom layer's own package, and an attack \
     where the module is one such as `os`. Load the file only if you trust its author.",
);

const CUSTOM: Rule = Rule::warning(
    "custom-object",
    "A Keras model needs code that is not in the file",
    "The file has only the name and the settings of a layer, loss or other object that its author wrote. Get that \
     code, and pass it to `load_model` in `custom_objects`. It is an error with `--for keras3` or `--for keras2`, \
     which judge `load_model` with its defaults.",
);

const WRONG_FORMAT: Rule = Rule::error(
    "wrong-format",
    "The consumer does not read this kind of file",
    "Keras 3's `load_model` reads only files whose names end in `.keras`, `.h5` or `.hdf5`, and Keras 2's reads \
     SavedModels too. Serving and `tf.saved_model.load` read no Keras file; `model.export('DIR')` writes what they need.",
);

const REFUSED: Rule = Rule::error(
    "keras-refuses",
    "load_model stops at a part of the configuration",
    "Keras 3 dropped some of Keras 2's layers and arguments, and reads its connections otherwise; Keras 2 knows \
     nothing of Keras 3's. For an `.h5` file, `adapt --for keras3` mends most of this and leaves the weights untouched.",
);

pub(in crate::check) const DIFFERS: Rule = Rule::warning(
    "keras-differs",
    "The model loads, and then behaves otherwise",
    "This version of Keras gives a name or a setting another meaning than the one that saved the file did. Nothing \
     fails on loading, so compare predictions before you rely on it.",
);

/// Judges a Keras file.
pub(super) fn check(cx: &mut Context, keras: &Keras) {
    let mut loader = cx.options.consumer.and_then(|consumer| consumer.keras());
    if let Some(finding) = wrong_format(cx, keras) {
        cx.report_model(finding);
    }
    loader = loader.filter(|_| matches!(keras.packaging, Packaging::Archive | Packaging::Hdf5));
    for obstacle in Review::new(keras, loader).obstacles {
        report(cx, &obstacle, keras.packaging == Packaging::Hdf5);
    }
    for layer in keras.all_layers().filter(|layer| layer.borrows_weights && loader.is_some()) {
        let finding = REFUSED
            .finding("load_model finds no weights for a layer that two nested models share")
            .cause("the file stores them once, and does not say that the two are one layer")
            .help("build the model in code, and call its load_weights");
        cx.report_at(layer.node, finding);
    }
}

fn wrong_format(cx: &Context, keras: &Keras) -> Option<Finding> {
    let consumer = cx.options.consumer?;
    let refuse =
        |what: &str, help| Some(WRONG_FORMAT.finding(format!("{consumer} does not read {what}")).help(help));
    let ends_in = |endings: &[&str]| {
        cx.model.path.extension().is_some_and(|own| endings.iter().any(|ending| own == *ending))
    };
    match (consumer.keras(), keras.packaging) {
        (None, _) => refuse("a Keras file", "write a SavedModel with model.export('DIR') in Keras"),
        (_, Packaging::WeightsAlone) => {
            refuse("a model from weights alone", "build the model, and call its load_weights")
        }
        (_, Packaging::ConfigAlone) => refuse("a model from its configuration alone", "use model_from_json"),
        (_, Packaging::Web) => {
            refuse("a TensorFlow.js model", "tensorflowjs_converter turns it back into a Keras file")
        }
        (Some(version), _)
            if let Some(member) = keras.unread_weights
                && (version == Version::Three || !member.ends_with(".npz")) =>
        {
            refuse(
                &format!("weights from {member}"),
                "save it again with model.save, in the release that wrote it",
            )
        }
        (Some(Version::Two), Packaging::Archive) if !keras.files.is_empty() => {
            refuse("a .keras file that is unpacked", "zip its three files")
        }
        (_, Packaging::Archive) if keras.files.is_empty() && !ends_in(&["keras"]) => {
            refuse("this unless its name ends in .keras", "unpack or rename it")
        }
        _ if cx.model.archive().is_some() || ends_in(&["gz"]) => refuse("a file that is packed", "unpack it"),
        (Some(Version::Three), Packaging::Hdf5) if !ends_in(&["h5", "hdf5"]) => {
            refuse("this unless its name ends in .h5", "unpack or rename it")
        }
        _ => None,
    }
}

fn report(cx: &mut Context, obstacle: &Obstacle, can_adapt: bool) {
    const TRUST: &str = "load it in Keras only if you trust its author";
    let is_judging_loader = cx.options.consumer.is_some_and(|consumer| consumer.keras().is_some());
    let (rule, usual_help) = match obstacle.kind {
        ObstacleKind::Lambda => (&LAMBDA, Some(TRUST)),
        ObstacleKind::Import => (&IMPORT, Some(TRUST)),
        ObstacleKind::Path => (&OUTSIDE, Some(TRUST)),
        ObstacleKind::Custom { .. } => (&CUSTOM, None),
        ObstacleKind::Refused => (&REFUSED, None),
        ObstacleKind::Differs => (&DIFFERS, None),
        ObstacleKind::Untidy => return,
    };
    let node = cx.graph.top().find(&obstacle.layer).map(|node| node.id());
    let mut finding = rule.finding(match node.is_some() || obstacle.layer.is_empty() {
        true => obstacle.message.clone(),
        false => format!("{}, in '{}'", obstacle.message, obstacle.layer),
    });
    if is_judging_loader && obstacle.kind == (ObstacleKind::Custom { is_needed: true }) {
        finding.severity = Severity::Error;
    }
    finding.is_adaptable = can_adapt && obstacle.mend.is_some();
    finding.help = match obstacle.mend {
        Some(_) if can_adapt => Some(format!("{} mends this", cx.command("adapt", "--for keras3 -o new.h5"))),
        Some(_) => Some("load it in Keras 2, save it as an .h5 file, and `adapt --for keras3` that".into()),
        None => obstacle.help.or(usual_help).map(Into::into),
    };
    cx.report_at(node, finding.about(&obstacle.message));
}

/// Says that a version of Keras does not read a model that is not a Keras file.
pub(in crate::check) fn refuse_format(cx: &mut Context, loader: Version) {
    let finding = WRONG_FORMAT.finding(format!("{loader}'s load_model does not read a {}", cx.model.format));
    cx.report_model(match cx.model.format.is_servable {
        true => {
            finding.help("keras.layers.TFSMLayer('DIR', call_endpoint='serving_default') runs it as a layer")
        }
        false => finding,
    });
}

/// Judges what Keras 2 adds to Python's loading of a SavedModel. It stands in for custom layers by itself.
pub(in crate::check) fn check_saved_model(cx: &mut Context) {
    let texts = cx.model.keras_texts();
    if texts.is_empty() {
        let message = "Keras 2 did not save this, so load_model gives what tf.saved_model.load does, and no Keras model";
        cx.report_model(DIFFERS.finding(message));
    }
    for mut object in texts.iter().filter_map(|text| json::parse(text.as_bytes()).ok()) {
        let training = object.get_mut("training_config").map(serde_json::Value::take).unwrap_or_default();
        let layer = object["name"].as_str().unwrap_or_default().to_owned();
        let is_rebuilt =
            Version::Two.find("layer", class_of(&object)).is_some() && !json::is_network(&object);
        let config = if is_rebuilt { object } else { Default::default() };
        let keras = Keras { packaging: Packaging::Hdf5, config, training, ..Keras::default() };
        for obstacle in Review::new(&keras, Some(Version::Two)).obstacles {
            if matches!(obstacle.kind, ObstacleKind::Custom { .. }) {
                report(cx, &Obstacle { layer: layer.clone(), ..obstacle }, false);
            }
        }
    }
}
