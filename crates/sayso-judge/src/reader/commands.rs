//! Finds commands that were typed without backticks, so that they read as if they had them.

use sayso_effects::words::action_of_form;
use sayso_effects::{is_known_program, is_subcommand};

use super::words::Word;

pub(super) fn with_commands_quoted(words: Vec<Word>) -> Vec<Word> {
    let (mut quoted, mut rest) = (Vec::new(), words.as_slice());
    while let Some(first) = rest.first() {
        let (own, after) = rest.split_at(command_length(rest).max(1));
        quoted.push(match own {
            [_, .., last] => {
                let texts: Vec<&str> = own.iter().map(|word| word.text.as_str()).filter(|text| *text != ".").collect();
                Word { text: texts.join(" "), is_code: true, source: first.source.start..last.source.end }
            }
            _ => first.clone(),
        });
        rest = after;
    }
    quoted
}

/// How many of `words` are a program with its subcommands, options and their like.
fn command_length(words: &[Word]) -> usize {
    let plain = || words.iter().take_while(|word| !word.is_code).take(12).map(|word| word.text.as_str());
    let Some(program) = plain().next().filter(|word| word.starts_with(char::is_lowercase) && is_known_program(word))
    else {
        return 0;
    };
    let is_option = |word: &str| word == "--" || (word.starts_with('-') && word.contains(char::is_alphabetic));
    let is_placeholder = |word: &str| word.starts_with('<');
    // "Make clean copies" and "go get it" are English.
    let is_english = action_of_form(program).is_some()
        || program.len() <= 2 && program != "gh" && program != "az" && program != "uv";
    let is_next_subcommand = |(place, word): &(usize, &str)| is_subcommand(program, *place, word);
    let subcommands = plain().skip(1).enumerate().take_while(is_next_subcommand).count();
    let wrapped = usize::from(subcommands == 0 && !is_english && plain().nth(1).is_some_and(is_known_program));
    let arguments: Vec<&str> = plain()
        .skip(1 + subcommands + wrapped)
        .take_while(|word| is_option(word) || is_placeholder(word) || *word == ".")
        .collect();
    match arguments.iter().rposition(|word| *word != ".") {
        // A full stop ends the sentence, and only three stand for words left out.
        Some(last) if !matches!(arguments.iter().take(last).filter(|word| **word == ".").count(), 1 | 2) => {
            2 + subcommands + wrapped + last
        }
        _ if is_english => 0,
        _ => 1 + subcommands,
    }
}

#[cfg(test)]
mod tests {
    use crate::units;

    #[test]
    fn bare_commands_are_quoted_and_english_is_not() {
        for (text, commands) in [
            ("Never git push --force to main.", vec!["git push --force"]),
            ("No git stash drop or npm publish.", vec!["git stash drop", "npm publish"]),
            ("Avoid find ... -delete here.", vec!["find -delete"]),
            ("Do not make clean copies, or go get git history.", vec![]),
        ] {
            let words = units(text).into_iter().flat_map(|unit| unit.words);
            assert_eq!(words.filter(|word| word.is_code).map(|word| word.text).collect::<Vec<_>>(), commands);
        }
    }
}
