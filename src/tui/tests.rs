mod level_tests;

use std::path::Path;
use std::time::Duration;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use prost::Message;
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::style::Color;

use super::explorer::TerminalRequest;
use super::views::graph::{GraphCursor, GraphView};
use super::{Explorer, Start};
use crate::command::Workspace;
use crate::format::{Model, Variable};
use crate::proto::{GraphDef, NodeDef};
use crate::tensor::{Tensor, TensorHandle};
use crate::testing;

const SIZES: [(u16, u16); 3] = [(40, 10), (80, 24), (132, 40)];

const CALLS: &str = "x = Placeholder() dtype=float shape=[2]
    v = VarHandleOp() dtype=float shape=[2]
    outer/loop = While(x, v) T=(float,resource) body=@step cond=@more
    out = Identity(outer/loop) T=float
    def step(x: float, v: resource) -> (y: float = cell/add:z:0, w: resource = v) {
      cell/read = ReadVariableOp(v) dtype=float
      cell/add = AddV2(x, cell/read:value:0) T=float
      畳み込み = Neg(gone:y:0) T=float
    }
    def more(x: float, v: resource) -> (y: bool = test:y:0) {
      test = IsFinite(x) T=float
    }";

/// An explorer on a screen in memory. All background work is finished before each frame.
struct Driver {
    explorer: Explorer,
    terminal: Terminal<TestBackend>,
}

fn key(name: &str) -> Event {
    let code = match name {
        "Enter" => KeyCode::Enter,
        "Esc" => KeyCode::Esc,
        "Tab" => KeyCode::Tab,
        "Space" => KeyCode::Char(' '),
        "Backspace" => KeyCode::Backspace,
        "Up" => KeyCode::Up,
        "Down" => KeyCode::Down,
        "PgDn" => KeyCode::PageDown,
        _ => KeyCode::Char(name.chars().last().unwrap()),
    };
    Event::Key(KeyEvent::new(
        code,
        if name.starts_with("Ctrl-") { KeyModifiers::CONTROL } else { KeyModifiers::NONE },
    ))
}

fn mouse(kind: MouseEventKind, column: u16, row: u16) -> Event {
    Event::Mouse(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE })
}

impl Driver {
    fn new(workspace: Workspace, start: Start, (width, height): (u16, u16)) -> Self {
        let terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
        let mut driver = Self { explorer: Explorer::new(workspace, start, (width, height)), terminal };
        driver.settle();
        driver
    }

    fn open(path: impl AsRef<Path>, size: (u16, u16)) -> Self {
        Self::new(Workspace::default(), Start { open: Some(path.as_ref().into()), ..Start::default() }, size)
    }

    fn on(source: &str) -> Self {
        Self::new(testing::workspace(source), Start::default(), SIZES[2])
    }

    /// Shows the graph with every node, as it starts where there are no layers.
    fn at_every_node(mut self) -> Self {
        let session = self.explorer.session.as_mut().unwrap();
        session.views.graph = GraphView::new(GraphCursor::start(&session.context.analysis));
        self.settle();
        self
    }

    fn draw(&mut self) {
        self.terminal.draw(|frame| self.explorer.draw(frame)).unwrap();
    }

    fn settle(&mut self) {
        while self.explorer.tick() || self.explorer.is_busy() {
            std::thread::sleep(Duration::from_micros(200));
        }
        self.draw();
    }

    fn send(&mut self, event: Event) -> &mut Self {
        self.explorer.handle(event);
        self.settle();
        self
    }

    /// Presses each of the keys named.
    fn press(&mut self, names: &str) -> &mut Self {
        names.split_whitespace().for_each(|name| _ = self.send(key(name)));
        self
    }

    fn write(&mut self, text: &str) -> &mut Self {
        text.chars().for_each(|c| self.explorer.handle(Event::Key(KeyCode::Char(c).into())));
        self.settle();
        self
    }

    fn screen(&self) -> String {
        self.terminal.backend().to_string()
    }

    #[track_caller]
    fn shows(&mut self, text: &str) -> &mut Self {
        assert!(self.screen().contains(text), "no '{text}' in\n{}", self.screen());
        self
    }

    /// Lets the watch see the files twice, as it does before it trusts a change.
    fn watch(&mut self) -> &mut Self {
        for _ in 0..2 {
            let change = self.explorer.watch.as_mut().unwrap().look();
            self.explorer.notice(change);
        }
        self.settle();
        self
    }

    #[track_caller]
    fn is_at(&mut self, name: &str) -> &mut Self {
        let session = self.explorer.session.as_ref().unwrap();
        assert_eq!(
            session.context.analysis.full_name(session.cursor().unwrap()),
            name,
            "\n{}",
            self.screen()
        );
        self
    }

    fn click_on(&mut self, text: &str) -> &mut Self {
        let screen = self.screen();
        let place = |(line, row): (&str, u16)| Some((line[..line.find(text)?].chars().count() as u16, row));
        let (column, row) = screen.lines().zip(0..).find_map(place).unwrap();
        self.send(mouse(MouseEventKind::Down(MouseButton::Left), column, row))
    }
}

#[test]
fn each_view_at_three_sizes() {
    let views = [
        ("overview", ":sample", ""),
        ("graph", ":sample", "2 j j j"),
        ("opened", ":sample", "2 < < < < j j Enter j C"),
        ("boxes", ":sample", "2 z j j"),
        ("every_node", ":sample", "2 j j j > > >"),
        ("compact", ":sample", "2 > > > z j j"),
        ("search", ":sample", "/ c o n v"),
        ("problems", ":broken", "3 j"),
        ("faulty_node", ":broken", "3 j Enter"),
        ("tensors", ":sample", "4"),
        ("values", ":sample", "4 Enter j l ."),
        ("ops", ":sample", "5 j j"),
        ("help", ":sample", "2 ?"),
    ];
    for (name, model, keys) in views {
        let screens = SIZES.map(|size| Driver::open(model, size).press(keys).screen());
        insta::assert_snapshot!(name, screens.join("\n"));
    }
}

#[test]
fn a_loop_opens_its_body_and_history_retraces_the_way() {
    let mut driver = Driver::on(CALLS).at_every_node();
    driver.press("2 j").is_at("outer/").press("Enter").is_at("outer/loop").press("Enter").shows("body  step");
    driver.press("Enter").is_at("x@step").shows("top › step").shows("AddV2 ⟨2⟩");
    driver.press("[").is_at("outer/loop").press("]").is_at("x@step").press("u").is_at("outer/loop");
    driver.press("u").is_at("outer/").press("o").is_at("out");
}

#[test]
fn a_search_previews_and_esc_undoes_it() {
    let mut driver = Driver::on(CALLS);
    driver.press("2").write("/op:addv").is_at("cell/add@step").shows("1 match").press("Esc").is_at("x");
    driver.write("/cell").press("Enter").is_at("cell/add@step").press("n").is_at("cell/read@step");
    driver.press("[ [").is_at("x").write("/zzz").press("Enter").shows("No node matches 'zzz'");
}

#[test]
fn keys_typed_ahead_mean_the_same_as_slow_ones() {
    let chain: String = (1..900).map(|index| format!("n{index} = Neg(n{}) T=float\n", index - 1)).collect();
    let mut driver = Driver::on(&format!("n0 = Placeholder() dtype=float\n{chain}")).at_every_node();
    driver
        .write(&format!("2{}", "j".repeat(700)))
        .is_at("n700")
        .press("G")
        .is_at("n899")
        .press("g")
        .is_at("n0");
}

#[test]
fn a_fault_marks_the_calls_and_scopes_that_lead_to_it() {
    Driver::on(CALLS)
        .at_every_node()
        .press("2")
        .shows("▸ ✗ outer")
        .press("e")
        .is_at("畳み込み@step")
        .shows("gone:y:0 (missing)");
}

#[test]
fn a_converter_can_be_picked_and_its_blockers_colour_the_graph() {
    let mut driver = Driver::on(
        "x = Placeholder() dtype=float shape=[4,4]\n e = Erfc(x) T=float\n y = Cholesky(e) T=float",
    );
    driver.shows("no problems").press("v j j j j Enter").shows("2 errors for ONNX").shows("ONNX has no Erfc");
    driver.press("2").shows("✗ blocks").shows("~ mendable");
}

#[test]
fn a_release_can_be_picked_for_the_check() {
    let mut driver = Driver::on("x = Placeholder() dtype=float\n y = MatMul(x, x) T=float grad_a=true");
    driver
        .shows("no problems")
        .press("v G Enter")
        .shows("1 error for TensorFlow 1.15")
        .press("Enter")
        .is_at("y");
}

#[test]
fn a_command_completes_and_its_lines_lead_to_nodes() {
    let mut driver = Driver::open(":sample", SIZES[1]).at_every_node();
    driver
        .write(":fin")
        .press("Tab")
        .shows(":find ")
        .write("--op MaxPool")
        .press("Enter Enter")
        .is_at("mixed/pool");
    driver.write(":nod").press("Enter").shows("did you mean 'node'");
    driver.write(":cd /head").press("Enter").shows("top › head/");
}

#[test]
fn an_edit_keeps_the_selection_and_quitting_asks_first() {
    let mut driver = Driver::open(":sample", SIZES[1]);
    driver.write("/residual/add").press("Enter").write(":extract --outputs /residual/out").press("Enter Esc");
    driver.is_at("residual/add").shows("(edited)").press("q").shows("unsaved edits").press("Enter");
    assert!(driver.explorer.exit.is_none());
    assert!(driver.press("q j Enter").explorer.exit.is_some());
}

#[test]
fn reloading_keeps_the_place_and_survives_a_bad_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("m.pbtxt");
    std::fs::write(&path, testing::text("a = NoOp()\n s/b = NoOp(^a)")).unwrap();
    let mut driver = Driver::open(&path, SIZES[1]);
    driver.write("/s/b").press("Enter");
    std::fs::write(&path, testing::text("new = NoOp()\n a = NoOp()\n s/b = NoOp(^new)")).unwrap();
    driver.press("R").is_at("s/b").shows("^new");
    std::fs::write(&path, "node { name: ").unwrap();
    driver.press("R").shows("Kept the old model").is_at("s/b");
}

#[test]
fn saving_in_place_is_not_taken_for_a_change_from_outside() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("m.pbtxt");
    std::fs::write(&path, testing::text("a = NoOp()")).unwrap();
    let mut driver = Driver::open(&path, SIZES[1]);
    driver.write(":rename --prefix p/; save --force").press("Enter").watch();
    assert_eq!(driver.explorer.workspace.history.edits.len(), 1);
}

#[test]
fn a_file_that_is_half_written_or_gone_leaves_the_model_as_it_was() {
    let folder = tempfile::tempdir().unwrap();
    let bytes = include_bytes!("../../assets/samples/sample.pb");
    let path = folder.path().join("m.pb");
    std::fs::write(&path, bytes).unwrap();
    let mut driver = Driver::open(&path, SIZES[1]);
    driver.write("/residual/add").press("Enter");
    std::fs::remove_file(&path).unwrap();
    driver.watch().shows("The file is gone").is_at("residual/add");
    std::fs::write(&path, &bytes[..3000]).unwrap();
    driver.watch().shows("Kept the old model: the file is now cut short").is_at("residual/add");
    driver.press("R 3").shows("The file is truncated");
}

#[test]
fn values_are_not_read_from_a_file_that_has_been_cut_or_overwritten() {
    let constant = |value: f32| {
        let mut node = NodeDef { name: "w".into(), op: "Const".into(), ..NodeDef::default() };
        node.set_attr("value", &Tensor::new(vec![value; 1 << 18]).unwrap());
        GraphDef { node: vec![node], ..GraphDef::default() }.encode_to_vec()
    };
    for new in [&constant(1.5)[..100], &constant(2.5)] {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, constant(1.5)).unwrap();
        file.as_file().set_modified(std::time::UNIX_EPOCH).unwrap();
        let mut driver = Driver::open(&file, SIZES[2]);
        driver.explorer.watch = None;
        std::fs::write(&file, new).unwrap();
        assert!(!driver.press("4").shows("changed").screen().contains("2.5"));
        driver.press("2").is_at("w").write(":tensor w").press("Enter").shows("changed");
    }
}

#[test]
fn browse_finds_its_node_by_name_after_an_edit_on_the_same_line() {
    let mut driver = Driver::on("a = NoOp()\n b = NoOp()\n c = NoOp()");
    driver.write(":browse c; extract --outputs c").press("Enter Esc").is_at("c");
    driver.write(":pushd /; dirs").press("Enter").shows("pushed at prompt:2");
}

#[test]
fn weights_are_listed_before_an_optimizers_slots() {
    let variables = [("a/kernel/Adam", 9), ("a/kernel", 9), ("a/bias/Adam_1", 3), ("a/bias", 3)]
        .map(|(key, len)| Variable::new(key, TensorHandle::new(Tensor::new(vec![1f32; len]).unwrap())));
    let workspace = Model::default().with_variables(variables.into()).into();
    let mut driver = Driver::new(workspace, Start::default(), SIZES[2]);
    driver.press("4 y j y j y j y").shows("optimizer");
    let names = ["a/kernel", "a/bias", "a/kernel/Adam", "a/bias/Adam_1"];
    assert_eq!(driver.explorer.terminal_requests, names.map(|name| TerminalRequest::Copy(name.into())));
}

#[test]
fn a_change_that_waited_for_edits_blocks_saving_and_is_read_when_they_are_dropped() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("m.pbtxt");
    std::fs::write(&path, testing::text("a = NoOp()")).unwrap();
    let mut driver = Driver::open(&path, SIZES[1]);
    driver.press("2").write(":rename --prefix p/").press("Enter Esc");
    std::fs::write(&path, testing::text("a = NoOp()\n newer = NoOp(^a)")).unwrap();
    driver.watch().shows("unsaved edits are still shown");
    driver.write(&format!(":save '{}'", folder.path().join("copy.pbtxt").display())).press("Enter");
    driver.shows("has changed since").press("Esc").watch().is_at("p/a");
    assert!(!folder.path().join("copy.pbtxt").exists());
    driver.write(":reload --force").press("Enter").shows("newer");

    let mut driver = Driver::open(&path, SIZES[1]);
    driver.press("2").write(":rename --prefix p/").press("Enter Esc");
    std::fs::write(&path, testing::text("a = NoOp()\n newest = NoOp(^a)")).unwrap();
    driver.watch().write(":undo").press("Enter").shows("newest");
}

#[test]
fn a_variable_is_shown_by_its_own_name_where_it_is_used() {
    let source = "kernel = VarHandleOp() dtype=float shape=[2]
        x = Placeholder() dtype=float
        call = StatefulPartitionedCall(x, kernel) Tin=(float,resource) Tout=(float) f=@layer
        def layer(x: float, captured: resource) -> (y: float = add:z:0) {
          read = ReadVariableOp(captured) dtype=float
          add = AddV2(x, read:value:0) T=float
        }";
    let mut driver = Driver::on(source);
    assert!(!driver.write("/x@layer").press("Enter").shows("│  kernel").screen().contains("captured"));
    let mut analysis = super::analysis::Analysis::new(driver.explorer.workspace.model().unwrap().clone());
    analysis.main = analysis.graph().function("layer").unwrap().id();
    let user = analysis.where_used(analysis.graph().top().find("kernel").unwrap().id());
    assert_eq!(analysis.graph().node(user).full_name(), "add@layer");
}

#[test]
fn long_names_give_way_to_shapes_and_handles_are_not_inputs() {
    let name = "a_very_long_scope_name/with_a_still_longer_name_of_a_node/inside";
    let source = format!(
        "{name} = Placeholder() dtype=float shape=[8,224,224,3]
         handle = Placeholder() dtype=resource
         read = ReadVariableOp(handle) dtype=float
         sum = AddV2({name}, read) T=float"
    );
    for size in &SIZES[..2] {
        let mut driver = Driver::new(testing::workspace(&source), Start::default(), *size).at_every_node();
        assert!(!driver.press("j j j").shows("float [8,224,224,3]").screen().contains("handle"));
        driver.write("/op:addv2").press("Enter Tab").shows("inside  float [8,224,224,3]");
    }
}

#[test]
fn help_and_statistics_are_never_cut_off() {
    for (size, keys) in [((40, 160), "2 ?"), ((80, 70), "4 ?"), ((40, 16), "4 Tab")] {
        let screen = Driver::open(":sample", size).press(keys).screen();
        assert!(screen.contains("show this help") || screen.contains("std 0."), "{screen}");
        assert!(!screen.contains("… │") && !screen.contains("…│"), "{screen}");
    }
}

#[test]
fn an_argument_leads_to_what_its_caller_passes() {
    let mut driver = Driver::on(CALLS).at_every_node();
    driver.press("2 j Enter Enter Enter").is_at("x@step").shows("caller").press("Tab Enter").is_at("x");
}

#[test]
fn each_constant_of_a_box_keeps_its_place() {
    let one = "Const() dtype=int32 value={tensor { dtype: DT_INT32 int_val: 1 }}";
    let source =
        format!("a = {one}\n b = {one}\n end = Placeholder() dtype=int32\n r = Range(a, end, b) Tidx=int32");
    Driver::on(&source).press("2").shows("Range ⟨=1 =1⟩");
}

#[test]
fn the_mouse_picks_tabs_and_boxes() {
    let mut driver = Driver::open(":sample", SIZES[2]).at_every_node();
    driver
        .click_on("2 Graph")
        .click_on("Conv 3×3 /2")
        .is_at("stem/")
        .click_on("Conv 3×3 /2")
        .shows("top › stem/");
}

#[test]
fn values_can_be_sliced_and_copied() {
    let tensor = "{tensor { dtype: DT_FLOAT tensor_shape { dim { size: 2 } dim { size: 2 } dim { size: 3 } } float_val: [0,1,2,3,4,5,6,7,8,9,inf,0.5] }}";
    let mut driver = Driver::on(&format!("t = Const() dtype=float value={tensor}"));
    driver.press("4").shows("inf 1").press("Enter . j l l y").shows("Values [1,:,:]").shows("Copied 0.5");
    assert_eq!(driver.explorer.terminal_requests, [TerminalRequest::Copy("0.5".into())]);
    driver.press("x").shows("Values [:,:,2]").press("w").is_at("t");
}

#[test]
fn a_plain_terminal_gets_no_colour_and_only_ascii() {
    for model in [":sample", ":broken"] {
        let start = Start { open: Some(model.into()), ascii: true, ..Start::default() };
        let mut driver = Driver::new(Workspace::default(), start, SIZES[2]);
        driver.explorer.has_colour = false;
        for keys in ["1", "2 j j j", "C", "z", "z < < j j Enter", "> > >", "?", "Esc 3", "4", "5"] {
            assert!(driver.press(keys).screen().is_ascii(), "{}", driver.screen());
            assert!(driver.terminal.backend().buffer().content.iter().all(|cell| cell.fg == Color::Reset));
        }
    }
}

#[test]
fn random_keys_and_clicks_at_random_sizes_break_nothing() {
    let keys = "j j j k k h l l Enter Enter Enter Esc Esc Tab Tab Space Backspace Up Down PgDn Ctrl-u g G u z c i o w s m , . x \
                1 2 2 2 3 4 5 + [ ] / n N e E f v y ? R a 畳 < < < > > C t d X F U U";
    let keys: Vec<_> = keys.split_whitespace().collect();
    let left = MouseButton::Left;
    let kinds = [
        MouseEventKind::Down(left),
        MouseEventKind::Drag(left),
        MouseEventKind::ScrollDown,
        MouseEventKind::ScrollUp,
    ];
    let odd = "a = Neg(b)\n b = Neg(a, b)\n a = Const() value={tensor { dtype: DT_STRING string_val: 'x\\033' }}\n /x//y/ = Mine(^a, nowhere)
               empty = Const() value={tensor { dtype: DT_FLOAT tensor_shape { dim { size: 0 } dim { size: 3 } } }}
               def f() -> () {\n again = f()\n }\n def g() -> () {\n }";
    for seed in 0..10 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut driver = match seed % 5 {
            0 => Driver::open(":sample", SIZES[1]),
            1 => Driver::open(":broken", SIZES[1]),
            2 => Driver::on(CALLS),
            3 => Driver::on(odd),
            _ => Driver::on(""),
        };
        for _ in 0..500 {
            let area = driver.explorer.area;
            let event = match random.u8(..20) {
                0 => {
                    let most = random.choice([(8, 6), (60, 20), (210, 50)]).unwrap();
                    let width = random.u16(..most.0);
                    let height = random.u16(..most.1);
                    driver.terminal.backend_mut().resize(width, height);
                    Event::Resize(width, height)
                }
                1..5 => mouse(
                    random.choice(kinds).unwrap(),
                    random.u16(..=area.width),
                    random.u16(..=area.height),
                ),
                _ => key(random.choice(&keys).unwrap()),
            };
            // Half of the frames are drawn with work still under way.
            driver.explorer.handle(event);
            driver.explorer.tick();
            if random.bool() { driver.settle() } else { driver.draw() }
        }
        driver.terminal.backend_mut().resize(80, 24);
        driver.send(Event::Resize(80, 24)).press("Esc Esc 1").shows("Problems  ");
        assert!(driver.explorer.exit.is_none());
    }
}

#[test]
fn long_function_names_give_way_to_their_sizes() {
    let source = format!("def {}() -> () {{\n n = NoOp()\n }}", "long_".repeat(20));
    Driver::new(testing::workspace(&source), Start::default(), SIZES[1])
        .press("f")
        .shows("1 node  main computation");
}
