//! The file as a whole: whether it is complete, and which releases it says may read it.

use super::{Context, Rule};
use crate::diagnostic::NODE;
use crate::proto::fault::{FaultCause, ParseFault};
use crate::schema::Release;

pub(super) const RULES: &[&Rule] =
    &[&TRUNCATED, &DAMAGED, &UNPARSABLE, &NOT_A_SAVED_MODEL, &BAD_ENCODING, &GRAPH_VERSION];

const TRUNCATED: Rule = Rule::error(
    "truncated",
    "The file is cut short",
    "The file ends in the middle of a field, so TensorFlow cannot parse any of it. A download, a copy or an export \
     was interrupted, or the disk filled up. The nodes before the cut can still be browsed. Get the file again.",
);

const DAMAGED: Rule = Rule::error(
    "damaged-node",
    "A node's bytes do not decode",
    "Part of a node is not valid protobuf, or a name in it is not UTF-8, so TensorFlow cannot parse the file. It was \
     corrupted after it was written, often by a transfer in text mode. Get the file again.",
);

const UNPARSABLE: Rule = Rule::error(
    "unparsable",
    "A part of the file is not valid protobuf",
    "Loaders parse the whole file before they look at any of it, so damage in a signature, a function's header or the \
     debug info stops them too. The rest can still be browsed. Get the file again.",
);

const NOT_A_SAVED_MODEL: Rule = Rule::error(
    "not-a-saved-model",
    "saved_model.pb holds something else",
    "A SavedModel wraps its graph in a meta graph with tags and signatures. A frozen GraphDef that was merely renamed \
     has none, so loaders find no meta graph to load. Import it as a GraphDef, or export it with a SavedModel builder.",
);

const BAD_ENCODING: Rule = Rule::error(
    "bad-encoding",
    "A SavedModel's file is not in the form that its name says",
    "Loaders read `saved_model.pb` as binary and `saved_model.pbtxt` as UTF-8 text with no byte-order mark, and neither \
     may be gzipped. The model itself may be sound: `convert -o FOLDER` writes a copy that loads.",
);

const GRAPH_VERSION: Rule = Rule::error(
    "graph-version",
    "The graph's versions exclude the release",
    "A GraphDef states the oldest consumer that may read it, and can ban others. The release being checked is too old \
     or is banned. `compat` names the releases that are allowed.",
);

pub(super) fn check(cx: &mut Context) {
    if let Some(offset) = cx.model.cut {
        let message =
            format!("The file is truncated: the field that starts at byte {offset} runs past its end");
        cx.report_model(
            TRUNCATED
                .finding(message)
                .cause("a download, copy or export stopped early")
                .help("get the file again"),
        );
    }
    cx.report_kinds(|_, kind, _| {
        kind.is_damaged().then(|| {
            DAMAGED.finding(format!("Error parsing message: node '{NODE}' holds bytes that do not decode"))
        })
    });

    if cx.model.is_misnamed_graph {
        let finding = NOT_A_SAVED_MODEL
            .finding("MetaGraphDef associated with tags 'serve' could not be found in SavedModel");
        let cause = format!(
            "this is a {} that was renamed, not a SavedModel with tags and signatures",
            cx.model.format
        );
        cx.report_model(
            finding
                .cause(cause)
                .help("give it another name and import it as what it is, or export a real SavedModel"),
        );
    }

    if let Some(fault) = cx.model.misencoding {
        let finding = BAD_ENCODING.finding(format!("Cannot parse file {}", cx.model.file.display()));
        let help = format!("{} writes a copy that loads", cx.command("convert", "-o FOLDER"));
        cx.report_model(finding.cause(format!("the file {fault}")).help(help));
    }

    let (versions, consumer, release) =
        (cx.graph.versions(), cx.release.graph_def_version(), cx.release.full_version());
    if versions.producer < 0 {
        let producer = versions.producer;
        cx.report_model(GRAPH_VERSION.finding(format!(
            "GraphDef producer version {producer} below min producer 0 supported by TensorFlow {release}."
        )));
    }
    if versions.min_consumer > consumer {
        let least = versions.min_consumer;
        let finding = GRAPH_VERSION.finding(format!(
            "GraphDef min consumer version {least} above current version {consumer} for TensorFlow {release}."
        ));
        cx.report_model(finding.about("min_consumer").help(
            match Release::all().find(|release| release.graph_def_version() >= least) {
                Some(release) => format!("use TensorFlow {release} or later"),
                None => format!("it needs a release newer than {}", Release::newest()),
            },
        ));
    }
    if versions.bad_consumers.contains(&consumer) {
        cx.report_model(
            GRAPH_VERSION
                .finding(format!("GraphDef disallows consumer version {consumer}."))
                .about("bad_consumers")
                .help("use another release"),
        );
    }
}

pub(super) fn check_parsing(cx: &mut Context, fault: Option<ParseFault>) {
    let Some(fault) = fault.filter(|_| !cx.has_reported(TRUNCATED.code) && !cx.has_reported(DAMAGED.code))
    else {
        return;
    };
    let finding = match &fault.cause {
        FaultCause::Unreadable(error) => super::weights::UNREADABLE.finding(error.to_string()),
        _ => UNPARSABLE
            .finding(format!("Can't parse {} as binary proto", cx.model.file.display()))
            .cause(fault.to_string())
            .help("get the file again"),
    };
    cx.report_model(finding);
}

#[cfg(test)]
mod tests {
    use crate::check::codes;

    #[test]
    fn versions_are_the_targets() {
        let graph = "a = NoOp()\n!versions { min_consumer: 200 }";
        assert!(codes(graph, None).is_empty());
        assert_eq!(
            codes(graph, Some("1.15")),
            [
                "error graph-version: GraphDef min consumer version 200 above current version 134 for TensorFlow 1.15.0."
            ]
        );
    }
}
