"""How often a run on a small real model is red, with one try of the echo and with the default tries.

    pip install '.[demo]' torch transformers
    python -m benchmarks.model_echo [--model NAME] [--runs 100]

The model is served as many A2A agents on the official SDK. Each has its own turns, and so stands for one run.
"""

import argparse
import asyncio
import json
import logging
import socket
import tempfile
from collections import Counter
from pathlib import Path

import torch
import uvicorn
from a2a.helpers import new_text_part
from starlette.applications import Starlette
from starlette.routing import Mount
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks import metered_run
from fleetvet.demo.agent import Executor, Spec, application, card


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


def measure(urls, echo):
    """The event loop is not checked, since all the agents share one process with the model."""
    registry = {
        "concurrency": len(urls),
        "defaults": {"timeout": "900s", "echo": echo},
        "agents": [{"id": id, "url": url} for id, url in urls.items()],
    }
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder) / "run.json"
        outcome = metered_run(registry, "-k", "not event_loop", f"--save={saved}")
        assert saved.exists(), outcome.output
        results = json.loads(saved.read_text())["results"]
    echoes = [result for result in results if result["case"].startswith("test_sentinel_echo")]
    assert len(echoes) == len(urls)
    red = {case.partition("[")[2] for case in outcome.red}
    turns = sum(echo["tries"] for echo in echoes)
    misses = sum(len(echo.get("misses", ())) for echo in echoes)
    first_misses = sum(bool(echo.get("misses")) for echo in echoes)
    reasons = dict(Counter(outcome.red.values()))
    return f"{len(red)} of {len(urls)} red {reasons}; {first_misses} first turns missed, and {misses} of all {turns}"


async def main(name, runs):
    logging.disable(logging.ERROR)  # the SDK logs each refusal that a check provokes
    torch.set_num_threads(1)
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        urls = {f"run-{n}": f"http://127.0.0.1:{listener.getsockname()[1]}/run-{n}" for n in range(runs)}
        model = Model(Spec("model", "", 0), name)
        agents = [Mount(f"/{id}", application(model, card(Spec(id, url)))) for id, url in urls.items()]
        server = uvicorn.Server(uvicorn.Config(Starlette(routes=agents), log_level="error"))
        serving = asyncio.create_task(server.serve([listener]))
        for label, echo in (("tries: 1", {"tries": 1}), ("the default", {})):
            print(f"{label}: {await asyncio.to_thread(measure, urls, echo)}", flush=True)
        server.should_exit = True
        await serving


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--runs", type=int, default=100)
    options = parser.parse_args()
    asyncio.run(main(options.model, options.runs))
