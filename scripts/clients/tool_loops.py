"""Runs a loop of call, result and answer with each of several clients, streamed and not.

The clients are given nothing but an address, a model and a temperature of 0. Start a daemon, and
then run: python3 -m scripts.clients.tool_loops URL MODEL [CLIENT...]
"""

import asyncio
import json
import sys
from collections.abc import Callable
from typing import Any

import agents
import anthropic
import langchain.agents
import langchain_openai
import litellm
import ollama
import openai
import pydantic_ai
import pydantic_ai.models.openai
import pydantic_ai.providers.openai
import smolagents

URL, MODEL = sys.argv[1:3]
OPENAI = {"base_url": f"{URL}/v1", "api_key": "none"}
QUESTION = "What is the temperature in Paris right now?"
DEGREES = "23"  # Only the tool knows this.
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
ABOUT = {"name": "get_temperature", "description": "Get the current temperature in a city."}
TOOLS = [{"type": "function", "function": {**ABOUT, "parameters": SCHEMA}}]
MAX_TURNS = 4
LOOP = asyncio.new_event_loop()

cities: list[str] = []


def get_temperature(city: str) -> str:
    """Get the current temperature in a city.

    Args:
        city: The name of the city.
    """
    cities.append(city)
    return f"{DEGREES} degrees Celsius"


def chat_loop(complete: Callable[..., Any]) -> str:
    messages: list[Any] = [{"role": "user", "content": QUESTION}]
    for _ in range(MAX_TURNS):
        message = complete(messages=messages, tools=TOOLS, temperature=0).choices[0].message
        if not message.tool_calls:
            break
        messages.append(message)
        for call in message.tool_calls:
            result = get_temperature(**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    return str(message.content)


def openai_chat(stream: bool) -> str:
    api = openai.OpenAI(**OPENAI).chat.completions

    def complete(**request: Any) -> Any:
        if not stream:
            return api.create(model=MODEL, **request)
        state = openai.lib.streaming.chat.ChatCompletionStreamState()
        for chunk in api.create(model=MODEL, stream=True, **request):
            state.handle_chunk(chunk)
        return state.get_final_completion()

    return chat_loop(complete)


def lite_llm(stream: bool) -> str:
    def complete(**request: Any) -> Any:
        reply = litellm.completion(model=f"openai/{MODEL}", stream=stream, **OPENAI, **request)
        return litellm.stream_chunk_builder(list(reply)) if stream else reply

    return chat_loop(complete)


def openai_responses(stream: bool) -> str:
    api = openai.OpenAI(**OPENAI).responses
    tools = [{"type": "function", **ABOUT, "parameters": SCHEMA}]
    request: dict[str, Any] = {"model": MODEL, "tools": tools, "temperature": 0, "input": QUESTION}
    for _ in range(MAX_TURNS):
        if stream:
            with api.stream(**request) as events:
                response = events.get_final_response()
        else:
            response = api.create(**request)
        request["previous_response_id"] = response.id
        request["input"] = [
            {
                "type": "function_call_output",
                "call_id": item.call_id,
                "output": get_temperature(**json.loads(item.arguments)),
            }
            for item in response.output
            if item.type == "function_call"
        ]
        if not request["input"]:
            break
    return str(response.output_text)


def anthropic_messages(stream: bool) -> str:
    api = anthropic.Anthropic(base_url=URL, api_key="none").messages
    messages: list[Any] = [{"role": "user", "content": QUESTION}]
    request = {
        "model": MODEL,
        "max_tokens": 256,
        "messages": messages,
        "tools": [{**ABOUT, "input_schema": SCHEMA}],
        "extra_body": {"temperature": 0},
    }
    for _ in range(MAX_TURNS):
        if stream:
            with api.stream(**request) as events:
                reply = events.get_final_message()
        else:
            reply = api.create(**request)
        if reply.stop_reason != "tool_use":
            break
        results = [
            {
                "type": "tool_result",
                "tool_use_id": block.id,
                "content": get_temperature(**block.input),
            }
            for block in reply.content
            if block.type == "tool_use"
        ]
        messages += [
            {"role": "assistant", "content": reply.content},
            {"role": "user", "content": results},
        ]
    return "".join(block.text for block in reply.content if block.type == "text")


def ollama_chat(stream: bool) -> str:
    messages: list[Any] = [{"role": "user", "content": QUESTION}]
    for _ in range(MAX_TURNS):
        reply = ollama.Client(URL).chat(
            MODEL, messages, tools=[get_temperature], stream=stream, options={"temperature": 0}
        )
        parts = [part.message for part in (reply if stream else [reply])]
        content = "".join(part.content for part in parts)
        calls = [call for part in parts for call in part.tool_calls or []]
        if not calls:
            break
        messages.append({"role": "assistant", "content": content, "tool_calls": calls})
        for call in calls:
            messages.append({"role": "tool", "content": get_temperature(**call.function.arguments)})
    return content


def openai_agents(stream: bool) -> str:
    async def run() -> Any:
        agents.set_tracing_disabled(True)  # Traces would go to OpenAI.
        model = agents.OpenAIResponsesModel(MODEL, openai.AsyncOpenAI(**OPENAI))
        settings = agents.ModelSettings(temperature=0)
        agent = agents.Agent(
            "assistant",
            model=model,
            model_settings=settings,
            tools=[agents.function_tool(get_temperature)],
        )
        if not stream:
            return await agents.Runner.run(agent, QUESTION, max_turns=MAX_TURNS)
        result = agents.Runner.run_streamed(agent, QUESTION, max_turns=MAX_TURNS)
        async for _ in result.stream_events():
            pass
        return result

    return str(LOOP.run_until_complete(run()).final_output)


def pydantic_agent(stream: bool) -> str:
    async def run() -> Any:
        provider = pydantic_ai.providers.openai.OpenAIProvider(**OPENAI)
        model = pydantic_ai.models.openai.OpenAIResponsesModel(MODEL, provider=provider)
        agent = pydantic_ai.Agent(model, tools=[get_temperature], model_settings={"temperature": 0})
        if not stream:
            return (await agent.run(QUESTION)).output
        async with agent.run_stream(QUESTION) as result:
            return await result.get_output()

    return str(LOOP.run_until_complete(run()))


def smol_agent(stream: bool) -> str:
    model = smolagents.OpenAIServerModel(
        MODEL, api_base=OPENAI["base_url"], api_key="none", temperature=0
    )
    tools = [smolagents.tool(get_temperature)]
    agent = smolagents.ToolCallingAgent(
        tools, model, max_steps=MAX_TURNS, stream_outputs=stream, verbosity_level=-1
    )
    # Without this hint, SmolLM2 calls the same tool until it has no steps left.
    hint = " Once you have an observation, pass it to final_answer."
    result = agent.run(QUESTION + hint, return_full_result=True)
    return str(result.output if result.state == "success" else result.state)


def langchain_agent(stream: bool) -> str:
    model = langchain_openai.ChatOpenAI(model=MODEL, temperature=0, streaming=stream, **OPENAI)
    agent = langchain.agents.create_agent(model, [get_temperature])
    state = agent.invoke({"messages": [("user", QUESTION)]}, {"recursion_limit": 2 * MAX_TURNS})
    return str(state["messages"][-1].content)


CLIENTS = {
    "openai-chat": openai_chat,
    "openai-responses": openai_responses,
    "anthropic": anthropic_messages,
    "ollama": ollama_chat,
    "litellm": lite_llm,
    "openai-agents": openai_agents,
    "pydantic-ai": pydantic_agent,
    "langchain": langchain_agent,
    "smolagents": smol_agent,
}


def main() -> None:
    failures = 0
    for name in sys.argv[3:] or CLIENTS:
        for stream in (False, True):
            cities.clear()
            answer = CLIENTS[name](stream)
            passes = any("Paris" in city for city in cities) and DEGREES in answer
            failures += not passes
            print(
                "ok" if passes else "FAILED",
                name,
                "streamed" if stream else "whole",
                cities,
                repr(answer),
                flush=True,
            )
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
