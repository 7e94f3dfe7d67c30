"""Extraction of the subject and body from a saved e-mail."""

import re
from email import message_from_string
from email.header import decode_header, make_header
from email.message import Message

_HEADER_SECTION = re.compile(r"(?:From .*\n)?(?:[\w-]+:.*\n(?:[ \t].*\n)*){3,}\n")
_EMAIL_FIELD = re.compile(r"^(?:date|message-id|mime-version|received|lines):", re.I | re.M)


def is_email(text: str) -> bool:
    """Return whether `text` starts with the header section of an e-mail."""
    headers = _HEADER_SECTION.match(text)
    return bool(
        headers and re.search("^from:", headers[0], re.I | re.M) and _EMAIL_FIELD.search(headers[0])
    )


def extract_email_text(text: str) -> str:
    r"""Return the decoded subject and body, without the other headers and the attachments.

    Examples
    --------
    >>> headers = "Subject: =?utf-8?q?Caf=C3=A9?=\nContent-Transfer-Encoding: base64"
    >>> extract_email_text(headers + "\n\nT3Blbg==")
    'Café\nOpen'
    """
    message = message_from_string(text)
    subject = message.get("subject", "")
    if subject.isascii():
        subject = str(make_header(decode_header(subject)))
    return "\n".join([" ".join(subject.split()), *_extract_bodies(message)]).strip()


def _extract_bodies(part: Message) -> list[str]:
    if part.get_content_disposition() == "attachment":
        return []
    if part.is_multipart():
        children = (child for child in part.get_payload() if isinstance(child, Message))
        non_empty = [bodies for bodies in map(_extract_bodies, children) if "".join(bodies).strip()]
        # Alternatives have the same content, and the plainest format is first.
        selected = non_empty[:1] if part.get_content_subtype() == "alternative" else non_empty
        return [body for bodies in selected for body in bodies]
    if part.get_content_maintype() != "text":
        return []
    transfer_encoding = part.get("content-transfer-encoding", "").strip().lower()
    if transfer_encoding not in ("base64", "quoted-printable"):
        return [str(part.get_payload())]
    content = part.get_payload(decode=True)
    assert isinstance(content, bytes)
    return [content.decode(part.get_content_charset("utf-8"), "replace")]
