//! The binary's models score as the training code does. `training/train.py` writes the expected scores.
//!
//! The binary also rounds each layer's input to eight bits, which is all that the tolerances allow for.

use sayso_judge::{Checker, Matcher, Tagger, sigmoid};
use serde::Deserialize;

fn lines<'a, T: Deserialize<'a>>(text: &'a str) -> Result<Vec<T>, serde_json::Error> {
    text.lines().map(serde_json::from_str).collect()
}

fn assert_close(mut gaps: Vec<f32>) {
    gaps.sort_by(f32::total_cmp);
    let mean = gaps.iter().sum::<f32>() / gaps.len() as f32;
    assert!(gaps.len() > 100 && mean < 0.005 && gaps.last() < Some(&0.08), "mean {mean}, largest {:?}", gaps.last());
}

#[test]
fn the_matcher_and_the_checker_score_as_in_training() {
    #[derive(Deserialize)]
    struct Pair {
        rule: String,
        view: String,
        scores: [f32; 4],
    }
    let mut gaps = Vec::new();
    for pair in lines::<Pair>(include_str!("matcher-scores.jsonl")).unwrap() {
        let own = Matcher::embedded().unwrap().score_texts(&[&pair.rule], &pair.view).unwrap();
        let checked = Checker::embedded().unwrap().check(&[(&pair.rule, own.matches[0])], &pair.view).unwrap();
        gaps.extend(
            [own.matches[0], own.harms[0], own.harms[1], checked[0]]
                .map(sigmoid)
                .iter()
                .zip(pair.scores)
                .map(|(own, theirs)| (own - theirs).abs()),
        );
    }
    assert_close(gaps);
}

#[test]
fn the_reader_scores_as_in_training() {
    #[derive(Deserialize)]
    struct Unit {
        context: Vec<String>,
        words: Vec<String>,
        roles: Vec<usize>,
        scores: Vec<f32>,
    }
    let mut gaps = Vec::new();
    for unit in lines::<Unit>(include_str!("reader-scores.jsonl")).unwrap() {
        let tags = Tagger::embedded().unwrap().tag(&unit.context, &unit.words).unwrap();
        assert_eq!(tags.len(), unit.roles.len());
        gaps.extend(
            tags.iter().zip(unit.roles).zip(unit.scores).map(|((tag, role), score)| (tag.roles[role] - score).abs()),
        );
    }
    assert_close(gaps);
}
