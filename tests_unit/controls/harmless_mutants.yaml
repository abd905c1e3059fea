# The mutants that no control catches. Each changes no verdict, or a test that is named here catches it.
# They are model-labelled, by reading each one.
# Under each file, they are grouped by why they are harmless:
#   wording: it changes only a message, a hint or the evidence that is shown, or it adds a needless "untried" note.
#   tuning:  it moves a wait, a size or a count that is a matter of choice, by one.
#   any other heading says why the code does the same with it as without it, or names that test.
core/test_listening.py:
  wording:
  - test_listening | without `declared.hostname`
  - test_listening | return verdict.hinting(endpoint.runtime.hint(verdict.reason, declared.runs_as)) if not route else verdict
core/test_no_unregistered_listeners.py:
  the lists have one length:
  - 'test_no_unregistered_listeners | for port, card in zip(asked, cards, strict=False):'
  wording:
  - 'test_no_unregistered_listeners | f"{len(silent)} ports neither accepted nor refused; {silent[ -1]}: {dials[silent[0]].detail}"'
  - 'test_no_unregistered_listeners | f"{len(silent)} ports neither accepted nor refused; {silent[0]}: {dials[silent[ -1]].detail}"'
core/test_oauth.py:
  wording:
  - test_oauth | lifetime = f", for {span(grant.lifetime)}" if grant.lifetime < 1000000001.0 else ""
  - test_oauth | lifetime = f", for {span(grant.lifetime)}" if grant.lifetime < 999999999.0 else ""
judges/addresses.py:
  a card with no host in a URL is invalid, and is not read this far:
  - advertised_and_own | without `''`
judges/answers.py:
  the operand only rules out a None that cannot be there:
  - answered | without `not reply`
  - judge | without `turn.reply`
  - _refused | return replace(verdict, hint=hint, kind=kind, retry_after=pause_for(exchange, 0) or -1.0)
  - _refused | return replace(verdict, hint=hint, kind=kind, retry_after=pause_for(exchange, 0) or 1.0)
  - _refused | without `0.0`
  tuning:
  - '_refused | body = f": {quote(exchange.text[: 299])}" if exchange.text and not last.detail else ""'
  - '_refused | body = f": {quote(exchange.text[: 301])}" if exchange.text and not last.detail else ""'
  - _refused | return replace(verdict, hint=hint, kind=kind, retry_after=pause_for(exchange, -1) or 0.0)
  - _refused | return replace(verdict, hint=hint, kind=kind, retry_after=pause_for(exchange, 1) or 0.0)
  wording:
  - _unanswered | flaw = f"; also, {turn.flaw}" if not turn.flaw else ""
  - '_unanswered | if not reply or (dig(last.result, "status") or dig(last.result, "parts")):'
  - _unanswered | without `dig(last.result, 'parts')`
  - _unanswered | without `dig(last.result, 'status') or dig(last.result, 'parts')`
  - _unanswered | without `not reply`
  - '_refused | body = f": {quote(exchange.text[:300])}" if exchange.text or not last.detail else ""'
  - _refused | without `exchange.text`
  - _refused | without `not last.detail`
  - why_refused | without `turn.reply`
  - judge | return verdict if not verdict.holds else replace(verdict, expected=verdict.expected or wanted)
  - judge | return verdict if verdict.holds else replace(verdict, expected=verdict.expected and wanted)
  - judge | without `verdict.expected`
  - judge | without `wanted`
judges/asks.py:
  the agent's timeout is longer than either:
  - _take | await talk.send_message(turn, question.within or -1)
  the lists have one length:
  - _take | measured = zip(question.effects, numbers, strict=False) if is_answered else ()
judges/callers.py:
  the operand only rules out a None that cannot be there:
  - _public_headers | without `()`
  tuning:
  - _forged | return value[:6] + base64.b64encode(f"fleetvet:{secrets.token_hex( 7)}".encode()).decode()
  - _forged | return value[:6] + base64.b64encode(f"fleetvet:{secrets.token_hex( 9)}".encode()).decode()
  - _forged | return "".join(re.findall(r"^(?:[A-Za-z]{1,12} |[\w-]{1,20}=(?=[^=]))", value)) + secrets.token_hex( 15)
  - _forged | return "".join(re.findall(r"^(?:[A-Za-z]{1,12} |[\w-]{1,20}=(?=[^=]))", value)) + secrets.token_hex( 17)
judges/cards.py:
  the lists have one length:
  - 'read_all | for id, name in zip(fleet.agents, names, strict=False):'
  wording:
  - why_unusable | without `'untyped content'`
judges/claims.py:
  the import is only for annotations:
  - 'if not TYPE_CHECKING:'
judges/databases.py:
  an uncounted table that must have rows has already ended the check:
  - judge | counts = dict.fromkeys(database.unread, 1) | database.rows
  the import is only for annotations:
  - 'if not TYPE_CHECKING:'
  wording:
  - rows | without `'no such tables'`
judges/echo.py:
  it takes two cases at once, so tests_unit/test_via.py catches it:
  - 'apart | async with agent.session.reserving(() if not agent.id in agent.fleet.echoes else [agent.id]):'
judges/effects.py:
  a number that appears as 0 is only read once more:
  - 'before | if not _has_grown(earlier or [ -1], first):'
  a wait below zero is no wait:
  - 'judge | await asyncio.sleep(LAG if effect.max else -1)  # an upper bound holds only once all has been counted'
  an effect with `max` measures one number:
  - 'judge | if effect.max and round(last[ -1] - first[0], 9) > effect.max:'
  - 'judge | if effect.max and round(last[0] - first[ -1], 9) > effect.max:'
  tuning:
  - '_REHEARSALS = 4  # another caller''s turn may fall within one, but hardly within each'
  - 'judge | await asyncio.sleep(LAG if effect.max else 1)  # an upper bound holds only once all has been counted'
  - judge | await asyncio.sleep(LAG / 3)
  - judge | await asyncio.sleep(LAG / 5)
  - 'judge | if effect.max and round(last[0] - first[0], 10) > effect.max:'
  - 'judge | if effect.max and round(last[0] - first[0], 8) > effect.max:'
  wording:
  - before | without `effect.table`
  - judge | seen = f"{what} went from {first[ -1]:.15g} to {last[0]:.15g}"
  - judge | seen = f"{what} went from {first[0]:.15g} to {last[ -1]:.15g}"
judges/errors.py:
  once the echo was taken, a rate limit ends the check earlier:
  - not_answered | is_lost = answer.exchange.fault not in (None, Fault.TIMEOUT) or answer.exchange.status in ( 428, 503)
  - not_answered | is_lost = answer.exchange.fault not in (None, Fault.TIMEOUT) or answer.exchange.status in ( 430, 503)
  the fakes have no gRPC, so tests_integration/test_protocol.py catches it:
  - judge | without `interface.binding != GRPC`
  wording:
  - on | without `'invalid parameters'`
  - 'on | code = {JSONRPC: str(self.code), GRPC: self.grpc[ -1]}.get(interface.binding, f"HTTP {self.http[0]}")'
  - 'on | code = {JSONRPC: str(self.code), GRPC: self.grpc[0]}.get(interface.binding, f"HTTP {self.http[ -1]}")'
judges/interfaces.py:
  wording:
  - probe | without `interface.tenant`
  - probe | without `interface.binding == REST`
  - probe | without `not interface.is_v03`
  - probe | without `tenant`
judges/old_version.py:
  the operand only rules out a None that cannot be there:
  - _send_to | without `turn.last`
  wording:
  - _send_to | without `is_wanted`
judges/push_configs.py:
  each of those configs is fleetvet's own:
  - '_delete | config.deleted = await caller.call(interface, "delete config", {"id": task_id, "config": ids[ -1]})'
  wording:
  - _try_access | without `not is_refused(config.created)`
judges/pushes.py:
  the list has one item:
  - flaw | return _misshapen(shapes.flaw(wrappers[ -1], payload[wrappers[0]], is_old=False))
  - flaw | return _misshapen(shapes.flaw(wrappers[0], payload[wrappers[ -1]], is_old=False))
  tuning:
  - 'token: str = field(default_factory=lambda: secrets.token_hex( 15))'
  - 'token: str = field(default_factory=lambda: secrets.token_hex( 17))'
  - 'credentials: str = field(default_factory=lambda: secrets.token_hex( 15))'
  - 'credentials: str = field(default_factory=lambda: secrets.token_hex( 17))'
  wording:
  - flaw | return f"wraps its event in `{wrappers[ -1]}` as 1.0 does, but the interface is of 0.3"
judges/readback.py:
  it judges the last answer again, and reads no more:
  - '_read | for number in range(1, reads + 2):'
  tuning:
  - '_PATIENCE = 1.0  # seconds for which a later read waits out a rate limit'
  - '_PATIENCE = 3.0  # seconds for which a later read waits out a rate limit'
judges/requests.py:
  a wait below zero is no wait:
  - take | verdict = replace(verdict.of_kind(Kind.MISS), retry_after=pause or -1.0)
  tuning:
  - take | pause = pause_for(exchange, -1) if exchange.status == 429 else None
  - take | pause = pause_for(exchange, 1) if exchange.status == 429 else None
  - take | verdict = replace(verdict.of_kind(Kind.MISS), retry_after=pause or 1.0)
  wording:
  - _judge | without `'untyped'`
judges/stalls.py:
  the default is only compared with limits above zero:
  - 'stall: float = -1.0  # the server was unresponsive for at least this long'
  tuning:
  - measure_next_turn | again = await self._take_turn(closely=measured.stall > self._limit / 3)
  - '_measure | if (samples.failures or samples.unsampled) and samples.stall <= limit / 3:'
  wording:
  - _describe | f"{len(samples.taken)} samples over {span(samples.end + samples.start)}, with a longest gap of "
judges/streams.py:
  wording:
  - delivery | seen = f"all {len(exchange.events)} events came together, after {span(exchange.arrivals[ -1])}"
  - delivery | seen = f"all {len(exchange.events)} events came together, after {span(exchange.arrivals[ 1])}"
judges/traces.py:
  the list has one call:
  - '_last_of | return f"{len(calls)} calls; the last: {calls[-1].span}" if calls[1:] else str(calls[ -1].span)'
judges/wording.py:
  the operand only saves time:
  - without_prompt | without `not all((word in lowered for word in plain if word.isascii()))`
  tuning:
  - '_SEARCHED = 3999  # characters, from the start of a text'
  - '_SEARCHED = 4001  # characters, from the start of a text'
musts/reads.py:
  the fakes have no gRPC, so tests_integration/test_protocol.py catches it:
  - _faults_of_page | without `probe.interface.binding != GRPC`
  wording:
  - _by_context | without `finding.holds`
  - _paging | without `finding.holds`
via/fact.py:
  '`True` and `False` are too short to count as a fact':
  - _candidates | without `not isinstance(item, bool)`
via/handover.py:
  a hand-over has one hop:
  - _of_failed_turn | and (is_model_well or verdict.hops[ -1].is_seen or callee.id in tried or is_named(callee))
  - _of_failed_turn | causes = [each.hinting("" if each.hops[ -1].is_seen else hint) for each in causes]
  the lists have one length:
  - judge | for handover, listed in zip(step.handovers, sightings, strict=False)
  - judge | for id, listed in zip(ids, sightings, strict=False)
  - judge | for handover, sighting in zip(step.handovers, sightings, strict=False)
  - _of_failed_turn | for callee, verdict in zip(callees, verdicts, strict=False)
  tuning:
  - '_of_failed_turn | tried, error = {hop.callee for hop in traced}, step.turn.text or step.turn.last.exchange.text[: 3999]'
  - '_of_failed_turn | tried, error = {hop.callee for hop in traced}, step.turn.text or step.turn.last.exchange.text[: 4001]'
  wording:
  - _by_fact | shown = turn.text if turn.message_id else said[ -1]
  - '_by_fact | verdict = NOT_DELEGATED(f"{name} gave {quote(missing[ -1])}, which the answer lacks: {quote(shown)}")'
  - _error_lines | without `caller.declared.runs_as`
via/tasks.py:
  only an agent's list can show that no call arrived:
  - confirm | without `isinstance(callee, Agent)`
  tuning:
  - 'STORE_LAG = 1.3  # seconds by which a task store may be behind the reply'
via/trace.py:
  wording:
  - _of_failed | return Sighting(Seen.ABSENT, str(failed[- 0].span))
  - _of_answered | last, untried = done[- 0].span, (f"what {callee.id} answered, which no trace shows",)
  - _of_no_request | return Sighting(Seen.ABSENT, str(refused[- 0].span))
  - '_of_no_request | Seen.NOTHING, f"the trace has no call to it, unless it is this: {unplaced[- 0].span}", hint'
  - _of_no_request | return Sighting(Seen.ABSENT, str(lost[- 0].span))
