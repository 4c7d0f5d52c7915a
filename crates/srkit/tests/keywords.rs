//! The parser of keyword arguments, driven with JSON values.

use serde_json::{Value, json};
use srkit::agents::AgentKind;
use srkit::options::{
    FitCommandOptions, Keywords, Options, RecoverCommandOptions, RunCommandOptions,
    SimulateCommandOptions, TransferCommandOptions, ValueType,
};
use srkit::table::Label;
use srkit::{
    AnalyzeOptions, CompareOptions, ErrorKind, FeatureOptions, LearnOptions, PhaseOptions, Phases,
    ReproduceOptions, Result, RoamOptions, SolveOptions, Trace, WalkOptions,
};

fn parse_keywords<T: Options>(keywords: Value) -> Result<T> {
    Keywords::<Value>::new(keywords)?.parse()
}

fn get_error_message<T: Options>(keywords: Value) -> String {
    let error = parse_keywords::<T>(keywords).err().expect("the keywords are invalid");
    assert_eq!(error.kind(), ErrorKind::Usage);
    error.to_string()
}

#[test]
fn keywords_are_assigned_to_nested_fields() {
    let keywords = json!({
        "alpha": "0.1:0.3:0.1", "lambda_": 0.5, "trace": "replacing", "by": ["id", 2],
        "sheet": "data", "bidirectional": true, "gamma": null, "threads": 3,
    });
    let keywords = Keywords::<Value>::new(keywords).unwrap();
    assert_eq!(keywords.threads(), Some(3));
    let options: LearnOptions = keywords.parse().unwrap();
    assert_eq!(options.alpha, [0.1, 0.2, 0.3]);
    assert_eq!(options.lambda, [0.5]);
    assert_eq!(options.trace, Some(Trace::Replacing));
    assert_eq!(options.table.by, ["id", "2"]);
    assert_eq!(options.input.file.sheet.as_deref(), Some("data"));
    assert!(options.bidirectional && options.gamma.is_empty());
}

#[test]
fn unread_keyword_is_an_error() {
    let message = get_error_message::<LearnOptions>(json!({"gama": 0.5}));
    assert!(message.contains(r#"there is no option "gama""#), "{message}");
    assert!(message.contains(r#"did you mean "gamma"?"#), "{message}");

    let mut keywords = Keywords::<Value>::new(json!({"whole": true, "extra": 1})).unwrap();
    assert!(keywords.take_value::<_, bool>("whole").unwrap());
    assert_eq!(keywords.check_consumed().unwrap_err().to_string(), r#"there is no option "extra""#);
}

#[test]
fn excluded_option_is_unknown_or_belongs_to_the_outer_struct() {
    let message = get_error_message::<SimulateCommandOptions>(json!({"group": "age"}));
    assert!(message.contains("there is no option"), "{message}");
    let options: AnalyzeOptions = parse_keywords(json!({"step_reward": -1})).unwrap();
    assert_eq!((options.step_reward, options.solve.step_reward), (Some(-1.0), None));
}

#[test]
fn invalid_value_names_the_option_and_the_allowed_values() {
    for (keywords, expected) in [
        (json!({"reward_alpha": "a"}), r#"`--reward-alpha` must be a number, not "a""#),
        (json!({"log": 1}), "`--log` must be true or false, not 1"),
        (json!({"steps": 1.5}), "`--steps` must be a positive integer, not 1.5"),
        (json!({"replays": -1}), "`--replays` must be an integer from 0 to 10,000, not -1"),
        (json!({"replays": 10_001}), "`--replays` must be from 0 to 10,000, not 10,001"),
        (json!({"alpha": 0}), "`--alpha` must be above 0 and at most 1, not 0"),
        (json!({"rows": []}), "`--rows` must be at least one, not []"),
    ] {
        assert_eq!(get_error_message::<RunCommandOptions>(keywords), expected);
    }
}

#[test]
fn agents_and_phases_are_parsed() {
    let keywords =
        json!({"agent": ["td, sarsa", "sr_q"], "phases": [{"rest": 5, "rewards": {"a": 2}}]});
    let options = parse_keywords::<RunCommandOptions>(keywords).unwrap().run;
    assert_eq!(options.agent, [AgentKind::Td, AgentKind::Sarsa, AgentKind::SrQ]);
    let Phases::List(phases) = options.phases else { panic!("the phases are not a list") };
    assert_eq!(phases[0].rest, 5);
    assert_eq!(phases[0].rewards, [(Label::from("a"), 2.0)]);

    let message = get_error_message::<RunCommandOptions>(json!({"phases": [{"wals": "a"}]}));
    assert!(message.contains(r#"a phase has no field "wals""#), "{message}");
}

/// A `value_type` attribute that contradicts its field's Rust type panics here.
fn assert_every_option_is_assignable<T: Options>() {
    for spec in T::list_specs() {
        use ValueType::*;
        let value = match spec.value_type {
            Fit | Network => continue,
            Flag => json!(true),
            PositiveInteger | NonNegativeInteger | Repetitions | Integers | Seed => json!(2),
            Number | Numbers => json!(0.5),
            NamedNumbers | LabelledNumbers => json!({"a": 1}),
            NamedTexts => json!({"a": "b"}),
            Extent | LabelPairs => json!([[0, 1]]),
            Choice(list_choices) | Choices(list_choices) => json!(list_choices()[0]),
            _ => json!("text"),
        };
        // Some sample values are out of range, but none has the wrong type.
        if let Err(error) = parse_keywords::<T>(json!({spec.name: value})) {
            assert!(!error.to_string().contains("there is no option"), "{error}");
        }
    }
}

#[test]
fn every_option_of_every_command_is_assignable() {
    assert_every_option_is_assignable::<AnalyzeOptions>();
    assert_every_option_is_assignable::<CompareOptions>();
    assert_every_option_is_assignable::<FeatureOptions>();
    assert_every_option_is_assignable::<FitCommandOptions>();
    assert_every_option_is_assignable::<LearnOptions>();
    assert_every_option_is_assignable::<PhaseOptions>();
    assert_every_option_is_assignable::<RecoverCommandOptions>();
    assert_every_option_is_assignable::<ReproduceOptions>();
    assert_every_option_is_assignable::<RoamOptions>();
    assert_every_option_is_assignable::<RunCommandOptions>();
    assert_every_option_is_assignable::<SimulateCommandOptions>();
    assert_every_option_is_assignable::<SolveOptions>();
    assert_every_option_is_assignable::<TransferCommandOptions>();
    assert_every_option_is_assignable::<WalkOptions>();
    #[cfg(feature = "deep")]
    {
        assert_every_option_is_assignable::<srkit::PredictOptions>();
        assert_every_option_is_assignable::<srkit::TrainOptions>();
    }
}
