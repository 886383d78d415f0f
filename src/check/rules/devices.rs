//! The devices that nodes ask for.

use super::{Context, Rule};
use crate::diagnostic::{Blocked, Fix, NODE};
use crate::names::Device;

pub(super) const RULES: &[&Rule] = &[&MALFORMED, &PINNED];

const MALFORMED: Rule = Rule::error(
    "bad-device",
    "A device name is malformed",
    "A device is written like `/job:worker/task:0/device:GPU:1`. Creating a session fails on anything else. Python's \
     importer repairs a few forms, such as `cpu:0`, so with `--target` those stop only Serving. `strip --devices` removes it.",
);

const PINNED: Rule = Rule::warning(
    "pinned-device",
    "Nodes are pinned to a device that a server may lack",
    "The graph remembers the GPU or the cluster that it was trained on. Unless soft placement is on, it fails wherever \
     that device is absent. `strip --devices` lets TensorFlow choose. The first local CPU is not reported.",
);

pub(super) fn check(cx: &mut Context) {
    let strip = cx.edit_command("strip", "--devices");
    cx.report_kinds(|cx, kind, _| {
        let name = kind.device();
        let finding = match Device::parse(name) {
            Some(device) if device.is_everywhere() || cx.is_runtime_made => return None,
            Some(_) => PINNED
                .finding(format!("Cannot assign a device for operation {NODE} on a machine without {name}")),
            None => {
                let python_repairs = name
                    .split('/')
                    .all(|part| part.is_empty() || (1..=2).contains(&part.matches(':').count()));
                let finding =
                    MALFORMED.finding(format!("Malformed device specification '{name}' in node: {NODE}"));
                finding.blocking_only(
                    (python_repairs && cx.options.target.is_some()).then_some(Blocked::Serving),
                )
            }
        };
        Some(finding.about(name).help(&strip).fix(Fix::ClearDevice))
    });
    cx.forget_unreached(PINNED.code);
}

#[cfg(test)]
mod tests {
    use crate::check::codes;

    #[test]
    fn the_local_cpu_is_no_problem() {
        let problems = codes(
            "a = NoOp() device='/job:localhost/cpu:0'\n b = NoOp() device='/gpu:1'\n c = NoOp() device='gpu'",
            None,
        );
        assert_eq!(
            problems,
            [
                "error bad-device: Malformed device specification 'gpu' in node: c",
                "warning pinned-device: Cannot assign a device for operation b on a machine without /gpu:1"
            ]
        );
    }
}
