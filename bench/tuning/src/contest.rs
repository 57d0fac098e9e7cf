//! The tuner beside its peers, in virtual time. Each figure is goodput, in percent of what the best
//! fixed limit of each phase gives.

use std::ops::RangeInclusive;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use crate::peers::{self, Peer, Recipe};
use crate::scenario::{self, Scenario};
use crate::score::{Yardstick, mean, ours};
use crate::simulation::Controller;

/// The seeds of the random scenarios. None was looked at while the tuner's constants were chosen.
const RANDOM_SCENARIOS: RangeInclusive<u64> = 6001..=6050;

fn for_scenario<'a>(
    recipe: &'a Recipe,
    scenario: &Scenario,
) -> impl Fn(usize) -> Box<dyn Controller> + 'a {
    let deadline = Duration::from_secs_f64(scenario.deadline);
    move |start| recipe(start, deadline)
}

/// The setting with the best mean over the named scenarios, on one seed.
fn best_setting(peer: Peer, named: &[Yardstick]) -> (&'static str, Recipe) {
    let scored = peer.settings.into_iter().map(|(setting, recipe)| {
        let scores = named.iter().map(|it| it.first_goodput(&for_scenario(&recipe, &it.scenario)));
        let score = catch_unwind(AssertUnwindSafe(|| mean(scores))).unwrap_or_else(|_| {
            println!("{} panics with {setting}, which is left out", peer.name);
            0.0
        });
        (score, setting, recipe)
    });
    let (_, setting, recipe) = scored.max_by(|a, b| a.0.total_cmp(&b.0)).expect("it has settings");
    println!("{}: {setting}", peer.name);
    (peer.name, recipe)
}

fn row(label: &str, figures: impl IntoIterator<Item = f64>) {
    let cells: String = figures.into_iter().map(|figure| format!(" {figure:.1} |")).collect();
    println!("| {label} |{cells}");
}

pub fn run() {
    let named: Vec<Yardstick> = scenario::named().into_iter().map(Yardstick::of).collect();
    let mut contenders: Vec<(&str, Recipe)> = vec![("Millpond", Box::new(|start, _| ours(start)))];
    contenders.extend(peers::all().map(|peer| best_setting(peer, &named)));
    let scores = |it: &Yardstick| -> Vec<f64> {
        contenders
            .iter()
            .map(|(_, recipe)| it.goodput(&for_scenario(recipe, &it.scenario)))
            .collect()
    };
    let shown = |it: &Yardstick| {
        let scores = scores(it);
        row(it.scenario.name, scores.iter().copied());
        scores
    };
    let summarise = |label: &str, rows: Vec<Vec<f64>>| {
        let columns =
            || (0..contenders.len()).map(|column| rows.iter().map(move |row| row[column]));
        row(&format!("{label}: mean"), columns().map(mean));
        row(&format!("{label}: worst"), columns().map(|column| column.fold(f64::MAX, f64::min)));
    };

    let names: Vec<&str> = contenders.iter().map(|(name, _)| *name).collect();
    println!("\n| Scenario | {} |\n|{}", names.join(" | "), "---|".repeat(names.len() + 1));
    summarise("The 16 named", named.iter().map(shown).collect());
    let day = Yardstick::of(scenario::day());
    shown(&day);
    for scenario in [scenario::fleets(), scenario::styles(), scenario::small()].concat() {
        shown(&Yardstick::of(scenario));
    }
    let random = RANDOM_SCENARIOS.map(|seed| scores(&Yardstick::of(scenario::random(seed))));
    summarise("The 50 random", random.collect());

    println!("\nThe best single limit gets {:.1} in `day`.", 100.0 * day.one_limit);
    for steady in named.iter().filter(|it| ["plateau", "thrash", "cpu"].contains(&it.scenario.name))
    {
        println!(
            "In `{}` Millpond's limit varies by {:.1}%.",
            steady.scenario.name,
            steady.variation(&ours)
        );
    }
    println!("\nSeconds until Millpond has 90%, for each seed:");
    for scenario in scenario::steps() {
        println!("{}: {:?}", scenario.name, Yardstick::of(scenario.clone()).recoveries(&ours));
    }
}
