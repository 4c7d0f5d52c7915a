use srkit::options::RecoverCommandOptions;
use srkit::table::Label;
use srkit::{AnalyzeOptions, ErrorKind, LearnOptions, WalkOptions};

use super::*;

fn parse_command_line<T: Options>(line: &str) -> Result<T> {
    let command = DeclaredArgs::<T>::augment_args(Command::new("test").no_binary_name(true));
    let matches = command.try_get_matches_from(line.split_whitespace()).unwrap();
    DeclaredArgs::<T>::from_arg_matches(&matches).unwrap().parse_options()
}

#[test]
fn lists_follow_the_syntax_of_their_type() {
    let line = "--gamma 0:0.4:0.2 --states 1:3 --by a,b --by c --filter k=x,y --na-values -1,NA";
    let options: LearnOptions = parse_command_line(line).unwrap();
    assert_eq!(options.gamma, [0.0, 0.2, 0.4]);
    assert_eq!(options.states, [1, 2, 3].map(Label::Int));
    assert_eq!(options.table.by, ["a", "b", "c"]);
    assert_eq!(options.input.filter, ["k=x,y"]);
    assert_eq!(options.input.file.na_values.unwrap(), ["-1", "NA"]);

    let options: AnalyzeOptions = parse_command_line("--barriers a:b,c:d").unwrap();
    assert_eq!(options.barriers, [["a", "b"], ["c", "d"]].map(|pair| pair.map(Label::from)));
}

#[test]
fn repetition_count_is_optional_and_positive() {
    let parse_passes =
        |line| parse_command_line::<WalkOptions>(line).map(|options| options.shuffle_edges);
    assert_eq!(parse_passes("").unwrap(), 0);
    assert_eq!(parse_passes("--shuffle-edges").unwrap(), 1);
    assert_eq!(parse_passes("--shuffle-edges 3").unwrap(), 3);
    assert_eq!(parse_passes("--shuffle-edges 0").unwrap_err().kind(), ErrorKind::Usage);
}

#[test]
fn malformed_value_is_a_usage_error_and_missing_file_is_not() {
    let error = parse_command_line::<RecoverCommandOptions>("--starts x").err().unwrap();
    assert_eq!(error.kind(), ErrorKind::Usage);
    assert!(error.to_string().starts_with("invalid value 'x' for '--starts <N>'"), "{error}");
    let error = parse_command_line::<RecoverCommandOptions>("--null no-such-fit").err().unwrap();
    assert_ne!(error.kind(), ErrorKind::Usage);
}
