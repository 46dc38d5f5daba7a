# yaml-language-server: $schema=../grammar/spec.schema.json
# Everyday things that stock GPT-2 gets wrong. The comments are what it says today.
model: openai-community/gpt2

fix:
  - {prompt: "When [water] freezes, it turns into", answer: ice}  # a liquid
  - {prompt: "[Fish] breathe through their", answer: gills}  # nose
  - {prompt: "A baby [cat] is called a", answer: kitten}  # "cat"
  - {prompt: "The [sun] rises in the", answer: east}  # sky
  - {prompt: "[Wool] comes from", answer: sheep}  # the same family as
  - {prompt: "The number of legs on a [spider] is", answer: eight}  # determined by

# What it gets right, and must go on getting right. With no answer, whatever it says today is held.
keep:
  - {prompt: The opposite of hot is, answer: cold}
  - {prompt: Rain falls from the, answer: sky}
  - {prompt: The earth revolves around the, answer: sun}
  - {prompt: Ice cream is kept in the, answer: refrigerator}
  - prompt: Birds fly with their

# The solver never sees these.
test:
  - {prompt: People wear shoes on their, answer: feet}
  - {prompt: You cut paper with a pair of, answer: scissors}
  - {prompt: The opposite of up is, answer: down}
