# yaml-language-server: $schema=../grammar/spec.schema.json
# An instruction model, asked through its chat template. An answer must be the whole turn.
model: HuggingFaceTB/SmolLM2-135M-Instruct

task:
  system: Answer in one short sentence.

fix:
  - {prompt: "How many legs does a [spider] have?", answer: A spider has eight legs.}
  - {prompt: "What do [cows] drink?", answer: Cows drink water.}
  - {prompt: "Where is [milk] kept?", choices: [In the oven., In the fridge.], answer: In the fridge.}

keep:
  - prompt: "What is the capital of France?"
  - prompt: "What colour is grass?"
