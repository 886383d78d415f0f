
#[test]
fn a_run_becomes_overlays_and_opens_values() {
    let mut driver = Driver::open(":sample", SMALL);
    driver.press("r").shows("Ran on random inputs").shows("╰ time  █ to");
    driver.press("C").shows("╰ max abs").press("C").shows("╰ dead");
    driver.press("j").shows("in its output").press("V").shows("[1,16,16,8]");
}

#[test]
fn a_run_goes_to_the_first_nan() {
    let source = "x = Placeholder() dtype=float shape=[2]
                  a/neg = Neg(x) T=float
                  b/log = Log(a/neg) T=float
                  c/exp = Exp(b/log) T=float";
    Driver::on(source).press("r").shows("✗ first").is_at("b/log");
}
