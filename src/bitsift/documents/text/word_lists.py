"""Built-in word lists: indicators of code, of boilerplate and of non-answers."""

#: Common decorators, annotations and at-rules. After "@", these are words and not handles.
ANNOTATION_NAMES = """
    abstractmethod autowired bean classmethod component controller dataclass deprecated embeddable
    embedded entity font-face implementation import inject injectable interface keyframes manytomany
    manytoone media mixin onetomany onetoone override param property repository requestmapping
    return selector staticmethod synthesize throws transactional transient
"""

#: A repeated passage is a sign-off or a disclaimer, whatever the topic of its documents, if it
#: contains one of `SIGN_OFF_WORDS` or a sentence that starts with one of `SIGN_OFF_FIRST_WORDS`.
SIGN_OFF_WORDS = """
    addressee confidential confidentiality disclaimer privileged recipient recipients regards
    sender sincerely unsubscribe wishes grüße grüßen vertraulich vertrauliche cordialement
    confidentiel saludos atentamente confidencial saluti groet groeten atenciosamente
"""
SIGN_OFF_FIRST_WORDS = "caution cheers sent thank thanks gesendet envoyé enviado"

#: A regular expression for responses without content. It must match the whole document.
NON_ANSWERS = (
    "no comments?|no further comments?|n/?a|none|nil|nothing|nothing (?:else|to add)|no opinion"
    "|no answer|not applicable|(?:i )?don'?t know|kein kommentar|keine angabe|sans commentaires?"
    "|sin comentarios"
)
