//! Random scripts, played on a real pool and on a sequential model, which must agree at each step.
//!
//! To cover a new task option or call: add it to `script`, say in `spec` what it should do, and do
//! it in `rig`. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` run more scripts, or other ones.
//!
//! The model knows nothing of shedding, which rests on estimates and has tests of its own. The few
//! scripts that come to shed a task end there.

mod rig;
mod script;
mod spec;
mod view;

use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::support::isolated;
use rig::Rig;
use script::{Shape, Step};
use spec::Model;

fn play(shape: Shape, steps: Vec<Step>) {
    let (mut model, mut rig) = (Model::new(shape), Rig::new(shape));
    let mut steps = steps.into_iter();
    while let Some(step) = steps.next().or_else(|| model.closing_step()) {
        let Some(step) = model.aim(step) else { continue };
        model.apply(step);
        rig.apply(step);
        if !rig.await_view(&model.view(), step) {
            return rig.cut_short();
        }
    }
    rig.finish();
}

#[test]
fn the_pool_agrees_with_a_sequential_model() {
    // The scripts leave hundreds of failures unread, which would flood standard error.
    isolated(play_scripts);
}

fn play_scripts() {
    let mut config = Config { failure_persistence: None, ..Config::default() };
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(1);
    }
    // A disagreement is known only at the deadline, so each step of shrinking is slow.
    config.max_shrink_iters = 0;
    let verdict = TestRunner::new(config).run(&script::scripts(), |(shape, steps)| {
        play(shape, steps);
        Ok(())
    });
    if let Err(failure) = verdict {
        panic!("{failure}");
    }
}
