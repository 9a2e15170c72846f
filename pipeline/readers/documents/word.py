"""Word documents as Markdown."""

import io

from afterturn.pipeline.readers.documents.html import markdown_of_html
from afterturn.pipeline.readers.source import optional
from afterturn.schemas.errors import InvalidInput

# The title stands above every heading.
_STYLES = "\n".join(
    [
        "p[style-name='Title'] => h1:fresh",
        *(f"p[style-name='Heading {level}'] => h{level + 1}:fresh" for level in range(1, 6)),
        *(f"p[style-name='TOC {level}'] => !" for level in range(1, 6)),
        "p[style-name='Source Code'] => pre:separator('\\n')",
    ]
)


def markdown_of_word(data: bytes) -> str:
    mammoth = optional("mammoth", "a Word document")
    try:
        converted = mammoth.convert_to_html(
            io.BytesIO(data), style_map=_STYLES, include_embedded_style_map=False, convert_image=lambda _: []
        )
    except Exception as error:  # zipfile, the XML parser and mammoth each have errors of their own
        raise InvalidInput(f"it is no Word document, or a damaged one ({error})") from None
    return markdown_of_html(converted.value)
