"""Text normalization, and removal of markup, addresses, handles, mail headers and non-answers."""

import html

import polars as pl

from bitsift.documents.text.word_lists import ANNOTATION_NAMES, NON_ANSWERS

#: A vocabulary records the version of the rules that it was fitted with, and counts new text with
#: the same. Version 1, that of model format 1, counts handles as words and ignores emoji.
TOKENIZER_VERSION = 2
#: The members of a character class for the scripts that have no spaces between words.
UNSPACED_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"

_INLINE_TAG_NAMES = (
    "a|article|aside|b|big|body|center|code|em|figcaption|figure|font|footer|head|header|html|i|img"
    "|label|link|main|meta|nav|o:p|s|section|small|span|strong|sub|sup|u"
)
_BLOCK_TAG_NAMES = "br|div|h[1-6]|hr|li|ol|p|pre|table|tbody|td|th|thead|title|tr|ul"
_BLOCK_TAG = rf"</?(?:{_BLOCK_TAG_NAMES})(?:\s[^<>]*)?/?>"
# A tag without attributes must have a known name, to preserve "x <y and z> 1" and "<stdio.h>".
_MARKUP = (
    r"(?s:<style[ >].*?</style>|<script[ >].*?</script>|<!--.*?-->)|<!doctype[^<>]*>"
    rf"|<(?:{_INLINE_TAG_NAMES}) ?/?>|</[a-z][a-z0-9:-]*>|<[a-z][a-z0-9:-]*\s[^<>]*[a-z]=[^<>]*>"
)
_ENTITY = r"&(?:#[0-9]{1,7}|#x[0-9a-f]{1,6}|[a-z]{2,8}[0-9]?);"
_URL = r"(?:https?://|ftp://|www\.|mailto:)[!#-;=?-~]*[a-z0-9/=]"
_EMAIL = r"[a-z0-9_.+%-]+@[a-z0-9-]+(?:\.[a-z0-9-]+)+"
# In an unspaced script the end of a handle is unknown, so those letters are not part of one.
_HANDLE_PART = rf"[\w--[{UNSPACED_SCRIPTS}]]+"
_HANDLE = rf"(?-u:\B)(?:@{_HANDLE_PART}(?:[.-]{_HANDLE_PART})*)+"
# A name after "@" is code if it is in backticks, is called, or is a well-known annotation.
_ANNOTATION = rf"`@|@([a-z_][a-z0-9_.]*\(|(?:{'|'.join(ANNOTATION_NAMES.split())})(?-u:\b))"
# Variation selectors and skin tones.
_EMOJI_MODIFIER = r"[\ufe0e\ufe0f\p{Emoji_Modifier}]"
_HEADER_FIELD = r"\n[> ]*(?:from|sent|to|cc|date|von|gesendet|an): [^\n]{0,160}"
_MAIL_LINES = (
    r"\n[> ]*(?:subject|betreff):"
    r"|\n[> ]*(?:on|am) [^\n]{0,100}[0-9][^\n]{0,100} (?:wrote|schrieb[^\n]{0,60}):"
    r"|\n(?:dear|hi|hello|hey|hallo|liebe|sehr geehrte|bonjour|hola)r?(?: [^\s,]+){0,3}[,!:] *\r?\n"
    r"|\n-{2,} ?forwarded message ?-{2,}"
)
# Precedes an earlier message. A single line that starts with "To:" may be prose, so a header
# needs at least two fields.
_REPLY_SEPARATOR = (
    rf"(?:{_HEADER_FIELD}){{2,}}|\n-{{2,}} ?(?:original message|ursprüngliche nachricht) ?-{{2,}}"
)
_NON_ANSWER = rf"\A\s*(?:{NON_ANSWERS})[\s.!]*\z"

#: Replaces a reply separator. The tokenizer flags the rest of the document as quoted.
QUOTE_MARKER = "\x1e"


def preprocess_texts(texts: pl.Series, *, version: int = TOKENIZER_VERSION) -> pl.Series:
    """Normalize and lower-case texts, and remove HTML, links, addresses, handles and mail headers.

    Parameters
    ----------
    texts
        One string per document.
    version
        The version of the rules. See `TOKENIZER_VERSION`.

    Returns
    -------
    Series
        One string per document.

    Examples
    --------
    >>> texts = pl.Series(["<b>Caf&eacute;</b> at https://example.org/menu"])
    >>> preprocess_texts(texts).item().split()
    ['café', 'at']
    """
    texts = _decode_entities(texts)
    is_non_ascii = texts.str.len_bytes() != texts.str.len_chars()
    if is_non_ascii.any():
        non_ascii = texts.filter(is_non_ascii).str.normalize("NFKC")
        # Soft hyphens and byte-order marks are invisible, so they must not split a word.
        non_ascii = non_ascii.str.replace_many(["’", "\u00ad", "\ufeff", "İ"], ["'", "", "", "i"])
        if version >= 2:
            non_ascii = non_ascii.str.replace_all(_EMOJI_MODIFIER, "")
        texts = texts.clone().scatter(is_non_ascii.arg_true(), non_ascii)
    texts = (
        # With a leading newline, line starts match a literal, which is faster than an anchor.
        ("\n" + texts.str.to_lowercase())
        .str.replace(_NON_ANSWER, "")
        .str.replace_all("<blockquote[^<>]*>", "\n" + QUOTE_MARKER)
        .str.replace_all(_BLOCK_TAG, "\n")
        .str.replace_all(_MARKUP, " ")
        .str.replace_all(_REPLY_SEPARATOR, "\n" + QUOTE_MARKER)
        .str.replace_all(_MAIL_LINES, "\n")
        .str.replace_all(_URL, " ")
        .str.replace_all(_EMAIL, " ")
    )
    return _remove_handles(texts) if version >= 2 else texts


def _remove_handles(texts: pl.Series) -> pl.Series:
    if not texts.str.contains("@", literal=True).any():
        return texts
    return texts.str.replace_all(_ANNOTATION, " ${1}").str.replace_all(_HANDLE, " ")


def _decode_entities(texts: pl.Series) -> pl.Series:
    entities = texts.str.extract_all(f"(?i){_ENTITY}").explode().drop_nulls().unique().to_list()
    if not entities:
        return texts
    return texts.str.replace_many(entities, [html.unescape(entity) for entity in entities])
