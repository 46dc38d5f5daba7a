"""One entry as written to one `Entry`: its kind, its roles, its answers and its framing."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from cskspec.errors import Diagnostic, Location, SpecError
from cskspec.spec.characters import composed
from cskspec.spec.entry import ROLES, Entry, Framing, Kind, Probe, Role, Section, Span, Turn
from cskspec.spec.probes import FACT_KINDS, UNAFFECTED
from cskspec.spec.roles import RoleError, find_roles, read_brackets
from cskspec.spec.schema import DataFile, Item, Labels, Message, Task
from cskspec.spec.validation import suggest

Locate = Callable[..., Location]  # from a path inside the entry

_TASK_KEYS = frozenset(Task.model_fields)


def frame(task: Task, outer: Framing) -> Framing:
    """`outer`, with whatever `task` overrides."""
    if _TASK_KEYS.isdisjoint(task.model_fields_set):
        return outer
    system = outer.turns[:1] if outer.turns and outer.turns[0].role == "system" else ()
    earlier = outer.turns[len(system) :]
    if task.messages is not None:
        earlier = tuple(Turn(message.role, composed(message.content)) for message in task.messages)
        if earlier and earlier[0].role == "system":
            system, earlier = earlier[:1], earlier[1:]
    if task.system is not None:
        system = (Turn("system", composed(task.system)),) if task.system.strip() else ()
    return Framing(
        template=composed(task.template) if task.template else outer.template,
        true_label=composed(task.labels.true) if task.labels else outer.true_label,
        false_label=composed(task.labels.false) if task.labels else outer.false_label,
        chat=outer.chat if task.chat is None else task.chat,
        turns=system + earlier,
        format=task.format or outer.format,
    )


def task_for(framing: Framing) -> Task:
    """The task that `frame` turns into `framing`."""
    true, false = framing.true_label, framing.false_label
    return Task(
        template=framing.template,
        labels=Labels(true=true, false=false) if true and false else None,
        chat=None if framing.chat == "auto" else framing.chat,
        messages=tuple(Message(role=role, content=content) for role, content in framing.turns) or None,
        format=None if framing.format == "auto" else framing.format,
    )


def lower(item: Item, section: Section, outer: Framing, locate: Locate, source: DataFile | None = None) -> Entry:
    """`source` is the data file that the item is a row of."""
    is_statement = item.statement is not None or item.label is not None
    kind: Kind = "statement" if is_statement else "question" if item.choices else "completion"
    answers, choices = _distinct(item.answer), _distinct(item.choices)
    framing = frame(item, outer)
    probe = item.kind or (source.kind if source else None)
    label = True if probe == "affected_reasoning" and is_statement and item.label is None else item.label
    rival = item.rival and composed(item.rival.strip())
    problems = []

    def report(code: str, message: str, hint: str, *path: str | int) -> None:
        problems.append(Diagnostic(code, message, hint, locate(*path)))

    def read(written: str, words: dict[Role, str], *path: str | int) -> tuple[str, dict[Role, Span]]:
        text = composed(written.strip() if is_statement else written.rstrip(" "))  # a prompt may end in a line break
        try:
            return (text, find_roles(text, words)) if words or source else read_brackets(text)
        except RoleError as error:
            report(error.code, error.message, error.hint, *([error.key] if error.key else path))
            return text, {}

    given = zip(ROLES, (item.subject, item.verb, item.object), strict=True)
    words = {role: composed(word.strip()) for role, word in given if word and not word.isspace()}
    text, roles = read(item.statement or item.prompt or "", words, "statement" if item.statement else "prompt")
    wordings = [read(wording, {}, "also", index) for index, wording in enumerate(item.also)]

    if section == "fix" and item.label is None and not answers:
        wanted, hint = ("label", "Say whether it is true or false") if is_statement else ("answer", "Give the answer")
        report(f"missing-{wanted}", f"{text!r} has no {wanted}", f"{hint}. Only `keep` and `test` can do without.")
    if len(choices) == 1:
        report("bad-entry", "a question needs at least two different choices", "Add the wrong ones.", "choices")
    if len(choices) > 1 and (strays := set(answers).difference(choices)):
        stray = next(answer for answer in answers if answer in strays)
        report("not-a-choice", f"the answer {stray!r} is not a choice", suggest(stray, choices), "answer")
    if len(choices) > 1 and set(answers) == set(choices):
        report("bad-entry", "every choice is an accepted answer", "Add a wrong one.", "choices")
    if framing.turns and framing.chat is False:
        hint = 'Remove `chat: false`, or clear them with system: "" and messages: [].'
        report("bad-entry", "a system prompt or messages need a chat", hint, "chat")
    if probe or rival:
        for fault, remedy, key in _probe_faults(probe, section, kind, label is not None, answers, rival):
            report("bad-probe", fault, remedy, key)
    if problems:
        raise SpecError(*problems)

    token = item.token or (source.token if source else None)
    match = item.match or (source.match if source else None)
    if not is_statement and (framing.template or framing.true_label):
        framing = framing._replace(template=None, true_label=None, false_label=None)
    entry = Entry(
        section,
        kind,
        text,
        locate(),
        roles,
        label,
        answers,
        choices,
        match if match and kind == "completion" else "exact",
        token if section == "fix" and token != "auto" else None,
        framing,
        probe=probe,
        rival=rival,
    )
    if not wordings:
        return entry
    also = (_reworded(entry, *wording, locate("also", index)) for index, wording in enumerate(wordings))
    return replace(entry, also=tuple(also))


def _probe_faults(
    probe: Probe | None, section: Section, kind: Kind, has_label: bool, answers: tuple[str, ...], rival: str | None
) -> Iterator[tuple[str, str, str]]:
    """Each with its hint, and the key that it is placed at."""
    wanted = "label" if kind == "statement" else "answer"
    if rival and probe not in FACT_KINDS:
        yield "this entry cannot have a `rival`", f"Give it one of the kinds {', '.join(FACT_KINDS)}.", "rival"
    elif section != "test":
        yield f"an entry under `{section}` cannot have a `kind`", "Move it to `test`, or remove its kind.", "kind"
    elif probe in FACT_KINDS:
        if kind != "completion" or len(answers) != 1:
            yield f"a test of {probe} needs a `prompt` with one `answer`", "Give those, and no `choices`.", "kind"
        elif rival in answers:
            yield "the rival is the answer itself", "Give the answer that it must beat, or no `rival`.", "rival"
    elif probe in UNAFFECTED:
        if has_label or answers:
            yield f"an {probe} test wants whatever the base model says", f"Remove its {wanted}.", wanted
    elif not (has_label or answers):
        yield f"an {probe} test needs its {wanted}", f"Give the {wanted} that the edit should lead to.", "kind"


def _reworded(entry: Entry, text: str, roles: dict[Role, Span], location: Location) -> Entry:
    token = entry.token if entry.token == "last" or entry.token in roles else None
    return replace(entry, text=text, roles=roles, location=location, token=token)


def _distinct(texts: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(composed(text.strip()) for text in texts)) if texts else ()
