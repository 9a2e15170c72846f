"""Chat templates, written to behave as those of well-known models do."""

import re

_CONTROL = re.compile(r"<\|\w+\|>|</?think>|\[/?[A-Z_]+\]")

# SmolLM2: shows no tools and no calls.
NO_TOOLS = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)

# Gemma 3: the system prompt joins the first message, and roles must then alternate from the user's.
ALTERNATING = (
    "{% set has_system = messages[0].role == 'system' %}"
    "{% for m in messages[has_system | int :] %}"
    "{% if (m.role == 'user') != (loop.index is odd) %}{{ raise_exception('alternate') }}{% endif %}"
    "<|im_start|>{{ m.role }}\n"
    "{% if loop.first and has_system %}{{ messages[0].content }}\n\n{% endif %}"
    "{{ m.content }}<|im_end|>{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)

# Qwen3.5: one system message, first. Thoughts from before the last question are dropped.
THINKING = (
    "{% set found = namespace(asked=-1) %}"
    "{% for m in messages %}{% if m.role == 'user' %}{% set found.asked = loop.index %}{% endif %}"
    "{% endfor %}{% if found.asked < 0 %}{{ raise_exception('nobody asked') }}{% endif %}"
    "{% if tools %}<|im_start|>system\n{{ tools | tojson }}<|im_end|>{% endif %}"
    "{% for m in messages %}"
    "{% if m.role == 'system' and not loop.first %}{{ raise_exception('system comes first') }}{% endif %}"
    "<|im_start|>{{ m.role }}\n"
    "{% if m.role == 'assistant' and loop.index > found.asked %}"
    "<think>\n{{ m.reasoning_content }}\n</think>\n\n{% endif %}{{ m.content }}"
    "{% for tool_call in m.tool_calls | default([]) | map(attribute='function') %}"
    "<tool_call>{{ {'name': tool_call.name, 'arguments': tool_call.arguments} | tojson }}</tool_call>"
    "{% endfor %}<|im_end|>{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n<think>\n"
    "{% if not enable_thinking %}{{ '\n</think>\n\n' }}{% endif %}{% endif %}"
)

# Qwen3: the model opens its own thought.
MAY_THINK = (
    NO_TOOLS + "{% if add_generation_prompt and not enable_thinking %}<think>\n\n</think>\n\n{% endif %}"
)

# DeepSeek-R1: there is no switch. The comment puts the end marker into the vocabulary.
ALWAYS_THINKING = NO_TOOLS + "{# </think> #}{% if add_generation_prompt %}<think>\n{% endif %}"

# gpt-oss: channels. It drops a later system message, and all calls of a turn but the first.
CHANNELS = (
    "<|start|>system<|message|>Effort: {{ reasoning_effort | default('medium') }}"
    "{% for tool in tools or [] %}{{ ' ' + tool.function.name + ': ' + tool.function.description }}"
    "{% endfor %}{% if messages[0].role == 'system' %} {{ messages[0].content }}{% endif %}<|end|>"
    "{% for m in messages %}"
    "{% if m.role == 'user' %}<|start|>user<|message|>{{ m.content }}<|end|>"
    "{% elif m.role == 'tool' %}<|start|>functions to=assistant<|message|>{{ m.content }}<|end|>"
    "{% elif m.tool_calls %}"
    "{% if m.thinking %}<|start|>assistant<|channel|>analysis<|message|>{{ m.thinking }}<|end|>{% endif %}"
    "<|start|>assistant to=functions.{{ m.tool_calls[0].function.name }}<|channel|>commentary<|message|>"
    "{{ m.tool_calls[0].function.arguments | tojson }}<|call|>"
    "{% elif m.role == 'assistant' %}<|start|>assistant<|channel|>final<|message|>{{ m.content }}"
    "{{ '<|return|>' if loop.last and not add_generation_prompt else '<|end|>' }}"
    "{% endif %}{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant{% endif %}"
)

# Llama 3.2: a call is bare JSON, with "parameters", and a turn may have only one.
BARE_CALLS = (
    "{# <|python_tag|> #}{% if tools %}<|im_start|>system\n{{ tools | tojson }}<|im_end|>{% endif %}"
    "{% for m in messages %}<|im_start|>{{ m.role }}\n"
    "{% if m.tool_calls %}"
    "{% if m.tool_calls | length > 1 %}{{ raise_exception('one call at a time') }}{% endif %}"
    "{{ {'name': m.tool_calls[0].function.name, 'parameters': m.tool_calls[0].function.arguments} | tojson }}"
    "{% else %}{{ m.content }}{% endif %}<|im_end|>{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)

# Mistral: a call's id has nine letters or digits.
NINE_CHARACTER_IDS = (
    "{% macro checked(id) %}"
    "{% if id | length != 9 or not id.isalnum() %}{{ raise_exception('bad id') }}{% endif %}{{ id }}"
    "{% endmacro %}"
    "{% if tools %}[AVAILABLE_TOOLS]{{ tools | tojson }}[/AVAILABLE_TOOLS]{% endif %}"
    "{% for m in messages %}"
    "{% if m.role == 'tool' %}[TOOL_RESULTS]{{ checked(m.tool_call_id) }} {{ m.content }}[/TOOL_RESULTS]"
    "{% elif m.role != 'assistant' %}[INST]{{ m.content }}[/INST]"
    "{% else %}{{ m.content }}{% if m.tool_calls %}[TOOL_CALLS]{% endif %}"
    "{% for call in m.tool_calls | default([]) %}{{ checked(call.id) }} {{ call.function | tojson }}"
    "{% endfor %}<|im_end|>{% endif %}{% endfor %}"
)


def control_tokens(template: str) -> list[str]:
    return sorted(set(_CONTROL.findall(template)) - {"<|im_start|>", "<|im_end|>"})
