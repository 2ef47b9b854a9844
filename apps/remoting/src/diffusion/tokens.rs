//! CLIP's tokeniser: byte pairs within lower-case words.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow};
use serde::Deserialize;
use tokenizers::models::bpe::BPE;
use tokenizers::normalizers::{self, Lowercase, NFC};
use tokenizers::pre_tokenizers::byte_level::ByteLevel;
use tokenizers::pre_tokenizers::sequence::Sequence;
use tokenizers::pre_tokenizers::split::{Split, SplitPattern};
use tokenizers::{AddedToken, SplitDelimiterBehavior, Tokenizer};

use crate::source::Source;

const VOCABULARY: &str = "tokenizer/vocab.json";
const START: &str = "<|startoftext|>";
const END: &str = "<|endoftext|>";
/// An English ending, a run of letters, one digit, or a run of anything else but space.
const WORD: &str = r"'(?:[stmd]|re|ve|ll)|\p{L}+|\p{N}|[^\s\p{L}\p{N}]+";
/// The tokens that no merge makes: each byte within a word and at its end, `START` and `END`.
const UNMERGED: usize = 2 * 256 + 2;

pub struct ClipTokenizer {
    tokenizer: Tokenizer,
    start: u32,
    end: u32,
    padding: u32,
}

#[derive(Deserialize)]
struct Settings {
    pad_token: Option<Token>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Token {
    Plain(String),
    Described { content: String },
}

impl ClipTokenizer {
    /// From `tokenizer.json`, or else from the `vocab.json` and `merges.txt` of older models.
    pub fn open(source: &Source) -> Result<ClipTokenizer> {
        let name = "tokenizer/tokenizer.json";
        let tokenizer = match source.either([name, VOCABULARY])? {
            Some(found) if found == name => source.tokenizer(name)?,
            _ => from_older_files(source)?,
        };
        let padding = match source.json::<Settings>("tokenizer/tokenizer_config.json")?.pad_token {
            Some(Token::Plain(content) | Token::Described { content }) => content,
            None => END.into(),
        };
        let missing =
            |token| format!("in {source}, the tokeniser has no {token}; it is not CLIP's");
        let id = |token| tokenizer.token_to_id(token).with_context(|| missing(token));
        Ok(ClipTokenizer { start: id(START)?, end: id(END)?, padding: id(&padding)?, tokenizer })
    }

    /// Exactly `length` tokens. A text that does not fit is cut, with a warning.
    pub fn encode(&self, text: &str, length: usize) -> Result<Vec<u32>> {
        let encoding = self.tokenizer.encode(text, false).map_err(|error| anyhow!(error))?;
        let (words, room) = (encoding.get_ids(), length - 2);
        if let Some(&(cut, _)) = encoding.get_offsets().get(room) {
            eprintln!(
                "warning: the prompt has {} tokens, and the model reads {room}; this is left out: {}",
                words.len(),
                text.get(cut..).unwrap_or_default()
            );
        }
        let mut tokens = [&[self.start], &words[..words.len().min(room)], &[self.end]].concat();
        tokens.resize(length, self.padding);
        Ok(tokens)
    }
}

fn from_older_files(source: &Source) -> Result<Tokenizer> {
    let [vocabulary, merges] = [VOCABULARY, "tokenizer/merges.txt"];
    let paths = [source.file(vocabulary)?, source.file(merges)?];
    // Textual inversion adds words.
    let name = "tokenizer/added_tokens.json";
    let added: Option<HashMap<String, u32>> =
        source.optional_file(name)?.map(|_| source.json(name)).transpose()?;
    let mut added = Vec::from_iter(added.unwrap_or_default());
    added.sort_by_key(|&(_, id)| id);

    let build = || -> tokenizers::Result<Tokenizer> {
        let (tokens, pairs) =
            BPE::read_file(&paths[0].to_string_lossy(), &paths[1].to_string_lossy())?;
        let (made, merges) = (tokens.len(), pairs.len());
        if made > UNMERGED + merges {
            return Err(format!("{merges} merges cannot make {made} tokens").into());
        }
        let model = BPE::builder().vocab_and_merges(tokens, pairs).unk_token(END.into());
        let mut tokenizer = Tokenizer::new(model.end_of_word_suffix("</w>".into()).build()?);
        let words =
            Split::new(SplitPattern::Regex(WORD.into()), SplitDelimiterBehavior::Removed, true)?;
        let bytes = ByteLevel::default().add_prefix_space(false);
        tokenizer
            .with_normalizer(Some(normalizers::Sequence::new(vec![NFC.into(), Lowercase.into()])))?
            .with_pre_tokenizer(Some(Sequence::new(vec![words.into(), bytes.into()])));
        tokenizer.add_special_tokens([START, END].map(|token| AddedToken::from(token, true)))?;
        tokenizer.add_tokens(added.into_iter().map(|(word, _)| AddedToken::from(word, false)))?;
        Ok(tokenizer)
    };
    build().map_err(|error| {
        anyhow!("in {source}, {vocabulary} or {merges} is cut short, or is not CLIP's: {error}")
    })
}
