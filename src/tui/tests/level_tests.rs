//! The graph's levels, what is painted on them, and the keys that edit.

use super::*;

const SMALL: (u16, u16) = (100, 22);

/// Two branches that a function computes, each from an input of its own.
const TWO_WAYS: &str = "a = Placeholder() dtype=float shape=[2]
    b = Placeholder() dtype=float shape=[2]
    call = PartitionedCall(a, b) Tin=(float,float) Tout=(float,float) f=@both
    left = Relu(call) T=float
    right = Tanh(call:1) T=float
    def both(p: float, q: float) -> (r: float = neg:y:0, s: float = abs:y:0) {
      neg = Neg(p) T=float
      abs = Abs(q) T=float
    }";

impl Driver {
    /// Whether the first text like this on the screen is dim.
    fn is_faded(&self, text: &str) -> bool {
        let place =
            |(line, row): (&str, u16)| Some((line[..line.find(text)?].chars().count() as u16 - 1, row));
        let at = self.screen().lines().zip(0..).find_map(place).unwrap();
        self.terminal.backend().buffer()[at].modifier.contains(ratatui::style::Modifier::DIM)
    }

    #[track_caller]
    fn lacks(&mut self, text: &str) -> &mut Self {
        assert!(!self.screen().contains(text), "'{text}' in\n{}", self.screen());
        self
    }
}

#[test]
fn it_opens_at_the_finest_level_that_fits() {
    for (height, level) in [(22, "[outline]"), (36, "[layers]"), (80, "[ops]")] {
        Driver::open(":sample", (100, height)).press("2").shows(level).shows("hidden");
    }
    Driver::on("x = Placeholder() dtype=float\n y = Neg(x) T=float").press("2").shows("[all]");
    Driver::on("a = NoOp()").press("2 <").shows("There are no layers");
}

#[test]
fn the_selection_outlasts_a_change_of_level() {
    let mut driver = Driver::open(":sample", SMALL);
    driver.write("/conv2/Conv2D").press("Enter").shows("[outline]").is_at("residual/conv2/Conv2D");
    driver.press("> > >").shows("[all]").is_at("residual/conv2/Conv2D");
    driver.press("< < <").shows("╭ residual ").lacks("Conv2D").press("> >").shows("╭ residual/conv2/Conv2D");
}

#[test]
fn a_block_opens_in_place_with_names_relative_to_it() {
    let mut driver = Driver::open(":sample", SMALL);
    driver.press("2 j j").lacks("conv1").press("Enter").shows("│ ▸ conv1").shows("Enter close");
    driver.press("j").shows("model › residual").press("u").lacks("│ ▸ conv1").shows("Enter open");
}

#[test]
fn plumbing_is_reached_by_a_jump_that_esc_returns_from() {
    let mut driver = Driver::open(":sample", SMALL);
    driver.press("2 j").write("/op:const").press("Enter").shows("[all]").shows("Esc back");
    driver.press("Esc").shows("[outline]").shows("╭ stem ").lacks("Esc back");
    driver.press("4 Esc").shows("s sort");
}

#[test]
fn an_overlay_has_a_legend_and_leads_to_the_largest() {
    let mut driver = Driver::open(":sample", SMALL);
    driver.press("2 C").shows("╰ MACs  █ to").press("m").shows("No. 1 by MACs").shows("╭ residual ");
    driver.press("C").shows("╰ params").press("C C").shows("╰ memory").press("C").lacks("█ to");
    driver.press("1 l Enter").shows("╰ MACs  █ to").press("Esc").shows("MACs by stage");
}

#[test]
fn a_trace_follows_one_way_through_a_call() {
    let mut driver = Driver::on(TWO_WAYS);
    driver.write("/left").press("Enter t").shows("what it depends on");
    assert!(!driver.is_faded("Neg") && driver.is_faded("Abs") && driver.is_faded("Tanh"));
    driver.press(">").shows("[all]");
    assert!(!driver.is_faded("     a     ") && driver.is_faded("     b     "));
    driver.press("Esc").lacks("lit:");
}

#[test]
fn a_call_is_entered_at_the_output_that_led_to_it() {
    let mut driver = Driver::on(TWO_WAYS).at_every_node();
    driver.write("/right").press("Enter k").is_at("call").press("Enter").is_at("abs@both");
    driver.press("j").is_at("abs@both");
}

#[test]
fn keys_cut_and_undo() {
    let mut driver = Driver::open(":sample", SMALL);
    driver.press("2 j j x").shows("(edited)").shows("U undoes it").lacks("mixed").shows("╭ residual ");
    driver.press("U").lacks("(edited)").shows("mixed");
    driver.press("X").shows("(edited)").lacks("image").shows("scores").press("U U").shows("no edit to undo");
}

#[test]
fn a_key_applies_a_fix_or_what_was_meant() {
    let source = "input = Placeholder() dtype=float
        parts = Unpack(input) T=float num=2
        y = Neg(prts:1) T=float
        z = Neg(^input, y) T=float";
    let mut driver = Driver::on(source);
    driver.press("e").is_at("y").shows("F fix").press("F").shows("is now 'parts:1', not 'prts:1'");
    driver
        .press("3")
        .shows("F fix")
        .press("F")
        .shows("no problems")
        .press("F")
        .shows("No problem is selected");
}

#[test]
fn a_dot_is_the_selection_and_the_header_follows_a_save() {
    let folder = tempfile::tempdir().unwrap();
    let mut driver = Driver::open(":sample", SMALL);
    driver.press("2 j j").write(":outline .").press("Enter").shows("residual/conv1").press("Esc");
    driver.write(":extract --outputs .").press("Enter Esc").shows("(edited)").is_at("residual/out");
    driver.write(&format!(":save '{}'", folder.path().join("part.pb").display())).press("Enter Esc");
    driver.shows("part.pb  GraphDef").press("U").shows(":sample  GraphDef");
}

#[test]
fn differences_are_drawn_and_stepped_through() {
    let folder = tempfile::tempdir().unwrap();
    let [old, new] = ["old.pbtxt", "new.pbtxt"].map(|name| folder.path().join(name));
    let graph = |alpha: &str, last: &str| {
        testing::text(&format!(
            "x = Placeholder() dtype=float\n a = LeakyRelu(x) T=float alpha={alpha}\n b = Neg(a) T=float
             c = Abs(b) T=float\n{last}"
        ))
    };
    std::fs::write(&old, graph("0.25", "")).unwrap();
    std::fs::write(&new, graph("0.5", "extra = Exp(c) T=float")).unwrap();
    let mut driver = Driver::open(&old, SIZES[2]);
    driver.write(&format!(":diff '{}'", new.display())).press("Enter").shows("1 of 2 places").is_at("a");
    driver
        .shows("~ changed")
        .shows("- 0.25  + 0.5")
        .press("d")
        .is_at("c")
        .shows("extra")
        .press("d")
        .is_at("a");
    driver.write(":diff").press("Enter").shows("No differences");
}
