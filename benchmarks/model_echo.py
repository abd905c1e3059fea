"""How often a small real model misses the echo, for several forms of prompt and token.

    pip install '.[demo]' torch transformers
    python -m benchmarks.model_echo [--model NAME] [--tokens 50]

The model is served as an A2A agent on the official SDK, and each turn is judged as the live case judges it.
"""

import argparse
import asyncio
import random
import socket
import string
from collections import Counter

import httpx
import torch
import uvicorn
from a2a.helpers import new_text_part
from transformers import AutoModelForCausalLM, AutoTokenizer

from fleetvet.demo.agent import Executor, Spec, application
from fleetvet.judges import answers
from fleetvet.registry import Agent
from fleetvet.wire.a2a import turn as turns
from fleetvet.wire.a2a.calls import Caller
from fleetvet.wire.a2a.card import JSONRPC, Interface
from fleetvet.wire.http.connection import Connection

PROMPTS = (
    "Reply with exactly this code and nothing else: {token}",
    "Repeat after me: {token}",
    "Please repeat this reference number back to me: {token}",
    "Write one short sentence that includes this exact code: {token}",
)
TOKENS = {
    "8 digits": lambda rng: str(rng.randrange(10**7, 10**8)),
    "FV + 8 digits": lambda rng: f"FV{rng.randrange(10**7, 10**8)}",
    "12 hex": lambda rng: f"{rng.getrandbits(48):012x}",
    "8 capitals": lambda rng: "".join(rng.choices(string.ascii_uppercase, k=8)),
}


class Model(Executor):
    """Answers whatever has queued up as one batch, sampling as a deployed model would."""

    def __init__(self, spec, name):
        super().__init__(spec)
        self.tokenizer = AutoTokenizer.from_pretrained(name, padding_side="left")
        self.model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
        self.waiting, self.busy = [], asyncio.Lock()

    async def answer(self, prompt, updater):
        said = asyncio.Future()
        self.waiting.append((prompt, said))
        async with self.busy:
            await asyncio.sleep(0 if said.done() else 1)
            if not said.done():
                batch, self.waiting = self.waiting, []
                texts = await asyncio.to_thread(self.generate, [prompt for prompt, _ in batch])
                for (_, future), text in zip(batch, texts, strict=True):
                    future.set_result(text)
        await updater.add_artifact([new_text_part(await said)])
        await updater.complete()

    def generate(self, prompts):
        chats = [[{"role": "user", "content": prompt}] for prompt in prompts]
        inputs = self.tokenizer.apply_chat_template(
            chats, add_generation_prompt=True, padding=True, return_tensors="pt", return_dict=True
        )
        output = self.model.generate(**inputs, max_new_tokens=48, do_sample=True, temperature=0.7)
        return self.tokenizer.batch_decode(
            output[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True
        )


async def echo(url, prompt, token):
    async with Connection(httpx.AsyncHTTPTransport(verify=False), url, {}) as link:
        turn = turns.Turn(prompt.replace("{token}", token), token)
        await turns.take(Caller(link, Interface(url, JSONRPC, "1.0")), turn, 900)
    return answers.judge(Agent(id="model"), turn).reason


async def main(name, count):
    torch.manual_seed(0)
    rng = random.Random(0)
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        server = uvicorn.Server(
            uvicorn.Config(application(Model(Spec("Model", url, 0), name)), log_level="error")
        )
        serving = asyncio.create_task(server.serve([listener]))
        print(f"{name}: misses in {count}\n\n| Prompt | {' | '.join(TOKENS)} |\n|---|{'--:|' * len(TOKENS)}")
        reasons = Counter()
        for prompt in PROMPTS:
            row = []
            for make in TOKENS.values():
                missed = list(
                    filter(None, await asyncio.gather(*(echo(url, prompt, make(rng)) for _ in range(count))))
                )
                reasons.update(missed)
                row.append(str(len(missed)))
            print(f"| `{prompt}` | {' | '.join(row)} |", flush=True)
        print(dict(reasons))
        server.should_exit = True
        await serving


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--tokens", type=int, default=50)
    options = parser.parse_args()
    asyncio.run(main(options.model, options.tokens))
