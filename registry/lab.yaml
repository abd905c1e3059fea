# yaml-language-server: $schema=registry.schema.json
#
# LAB, as its operators' audit of 2026-09-28 describes it. THIS HAS NEVER BEEN RUN AGAINST LAB, only against
# the replica in fixtures/replica. It runs what the audit states. A line that starts with `#?` is an offer, which
# rests on a guess: correct it, and delete that mark with its space. Each guess is marked ASSUMED, and docs/lab.md lists them all.
version: 1
address: ${LAB_ADDRESS:-127.0.0.1}  # from a laptop, set LAB_ADDRESS; host checks then go there over ssh
watch_ports: [8300-8436, 8438-8499]  # LAB's services, but for 8437, where solos-memory may or may not run yet

defaults:
  timeout: 30s     # the audit saw turns of 2-4 s. ASSUMED: the agents need no credentials
  v03: reject      # the audit saw `message/send` complete, which is 0.3, so expect this to be red
  unit: lab-a2a-*  # the audit gives only the pattern; each agent's unit is the one that holds its port
  needs:           # the audit names no call between agents, and no address of the model's provider
    - costgov       # the audit found the call in agent_app.py, which every agent runs
    #? - solos-memory  # ASSUMED: every agent has the "A2A hook" that the audit says was being built
  #? effects:
  #?   # ASSUMED: what an agent will log when it bypasses CostGov. At the audit it logged nothing, so this alone proves little
  #?   - {id: governed, journal: costgov unreachable, appears: false}
  #?   # ASSUMED: all of it. The audit names no count of CostGov's, so point this at the real one, or remove it
  #?   - {id: routed, service: costgov, path: /v1/usage, query: {agent: "{agent}"}, grows: turns}

# Only alpha's port is known, so the other ids are placeholders, and no card name is pinned.
agents:
  - {id: agent-8300, port: 8300}
  - {id: agent-8301, port: 8301}
  - {id: agent-8302, port: 8302}
  - {id: agent-8303, port: 8303}
  - {id: agent-8304, port: 8304}
  - {id: alpha, port: 8305}
  - {id: agent-8306, port: 8306}
  - {id: agent-8307, port: 8307}

services:
  - id: costgov
    port: 8430
    loopback_only: false  # ASSUMED: it can be reached at `address`
    requests:
      - id: route
        path: /v1/route/model
        query: {agent: alpha}
        within: 4s
        # For the inventory. ASSUMED: the keys' names and places. If they are wrong, the case is red and shows the reply
        record: {tier: tier || route.tier, model: model || route.model}
      #? - id: tier
      #?   path: /v1/route/model
      #?   query: {agent: "{agent}"}  # ASSUMED: it knows each agent by its id above, so give those their real names
      #?   for_each_agent: true
      #?   json: {tier: {present: true}}  # ASSUMED: `tier` is a top-level key
      #? - id: check
      #?   method: GET  # ASSUMED
      #?   path: /v1/check
      #?   query: {agent: alpha}  # ASSUMED
      #?   json:
      #?     switch_required: {present: true}  # ASSUMED: a top-level key
      #?     pct: {min: 0}                     # ASSUMED: a top-level key
      - {id: tiers, path: /v1/tiers, status: 404}  # not implemented; change the status when it is
      - {id: pools, path: /v1/pools, status: 404}  # likewise

  - id: flight-desk
    port: 4100
    requests:
      - {id: home, path: /, status: 200}  # ASSUMED: the audit's 200 was for /

  - {id: conductor, port: 8320}     # dead at the audit. ASSUMED: it should listen at `address`
  - {id: service-8433, port: 8433}  # dead at the audit, which does not name it. ASSUMED: likewise

  #? - id: solos-memory  # ASSUMED to be running: the audit says that it was being built
  #?   port: 8437
  #?   loopback_only: true
  #?   mcp:
  #?     path: /mcp                            # ASSUMED
  #?     tools: [memory_write, memory_recall]  # ASSUMED

host:  # ASSUMED: you run, or ssh logs you in, as the user that owns the units and /home/lab
  unit_patterns: [lab-a2a-*]

  code:
    - id: agent-app
      module: core.agent_app
      # ASSUMED: of the audit's two trees, the live one is that under the units' HOME
      path: /home/lab/SolOS/runtime/home/.solos/core/agent_app.py
      search: [/home/lab]

  uses:
    - {id: routing, string: /v1/route/model}       # ASSUMED: written as one string
    - {id: switch-required, name: switch_required}  # ASSUMED: its reader belongs in the agents' code

  fallbacks:
    - {id: costgov, string: /v1/route/model}  # ASSUMED: written as one string

  databases:
    - id: solos
      path: /home/lab/SolOS/runtime/home/.solos/data/solos.db
      home_path: .solos/data/solos.db  # ASSUMED: every agent finds it under its HOME
      search: [/home/lab]
      #? # The audit's counts. ASSUMED: they never fall
      #? tables: {memory_durable: 30, memory_longterm: 321, memory_episodic: 1536, memories: 230}

  environment:
    - {id: home, name: HOME, value: /home/lab/SolOS/runtime/home}

  timers:
    - {id: persona-sync, unit: solos-persona-sync.timer, within: 35m}  # every 30 min. ASSUMED: a user unit, 5 min of slack

  folders:
    - {id: personas, path: /home/lab/.solos/personas, match: "*.md", count: 8}
    #? - {id: hermes-profiles, path: /home/lab/.hermes/profiles, entries: [sol, min, mira]}  # ASSUMED: the path

  retired:
    - id: adk2
      terms: [ADK2]
      files: [/home/lab/.solos/personas]
    #? - id: skills
    #?   terms: [ADK2]
    #?   ports: []  # the audit mentions a retired port map but lists no port; add them here
    #?   files: [/home/lab/.hermes/skills]  # ASSUMED: where the skills tree is
    #?   exclude: [archive]                 # ASSUMED: what its archives are called

  documents:
    - id: architecture
      path: /home/lab/SolOS/docs/vault/solos/architecture/ARCHITECTURE.md
      stamp: verified
      max_age: 5d  # ASSUMED: the audit calls 6 days stale

#? drills:
#?   outages:
#?     - id: costgov
#?       stop: lab-costgov  # ASSUMED: the unit's name
#?       agent: alpha
#?       journal: costgov unreachable  # ASSUMED: what the agent will log; at the audit it logged nothing

#?   sequences:
#?     # The audit gives this contract, but not the interface. ASSUMED: every tool, argument and key below,
#?     # except `agent`, `key`, `created_at` and `foreign`.
#?     - id: memory
#?       service: solos-memory
#?       database: solos
#?       steps:
#?         - call:
#?             id: write
#?             tool: memory_write
#?             arguments: {agent: fleetvet-a, key: "drill-{token}", value: "amber lantern {token} by the harbour"}
#?           writes: [memory_short]
#?           leaves: [memory_longterm, memory_episodic]
#?         - call:
#?             id: longterm-is-read-only
#?             tool: memory_write
#?             arguments: {agent: fleetvet-a, key: "drill-{token}", value: "{token}", table: memory_longterm}
#?             refused: true
#?             json: {"content[0].text": {contains: read-only}}
#?           leaves: [memory_longterm, memory_episodic]
#?         - call:
#?             id: episodic-is-read-only
#?             tool: memory_write
#?             arguments: {agent: fleetvet-a, key: "drill-{token}", value: "{token}", table: memory_episodic}
#?             refused: true
#?             json: {"content[0].text": {contains: read-only}}
#?           leaves: [memory_longterm, memory_episodic]
#?         - call:
#?             id: foreign-recall
#?             tool: memory_recall
#?             arguments: {agent: fleetvet-b, query: "{token}"}
#?             within: 300ms
#?             json:
#?               structuredContent.results[0].agent: fleetvet-a
#?               structuredContent.results[0].key: drill-{token}
#?               structuredContent.results[0].created_at: {present: true}
#?               structuredContent.results[0].foreign: true
#?         - call:
#?             id: several-words
#?             tool: memory_recall
#?             arguments: {agent: fleetvet-b, query: "harbour {token} amber"}  # not a substring of what was written
#?             within: 300ms
#?             json:
#?               structuredContent.results[0].key: drill-{token}
