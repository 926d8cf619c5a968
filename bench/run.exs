# mix bench [SECTION...] [--peer EBIN] [--documents DIR] [--agent FILE]
#
# --peer       the ebin folder of a built C++ taskweft_nif, to time beside this one
# --documents  a folder of whole JSON-LD documents for `solve`; the bundled examples by default
# --agent      a document to time one plan of; the bundled sentry by default
{options, chosen} =
  OptionParser.parse!(System.argv(), strict: [peer: :string, documents: :string, agent: :string])

{:ok, _modules, _warnings} =
  "bench/*.ex" |> Path.wildcard() |> Kernel.ParallelCompiler.compile(return_diagnostics: true)

sections = [
  {"calls", &Bench.Calls.calls/1},
  {"jobs", &Bench.Calls.jobs/1},
  {"solve", &Bench.Solve.documents/1},
  {"state", &Bench.Solve.state/1},
  {"cores", &Bench.Solve.cores/1},
  {"features", &Bench.Features.all/1},
  {"scale", &Bench.Solve.scale/1},
  {"network", &Bench.Network.all/1},
  {"fleet", &Bench.Solve.fleet/1},
  {"best", &Bench.Best.all/1},
  {"engine", &Bench.Agents.engine/1},
  {"agents", &Bench.Agents.frames/1},
  {"run", &Bench.Agents.jobs/1},
  {"latency", &Bench.VM.latency/1},
  {"memory", &Bench.VM.memory/1},
  {"soak", &Bench.VM.soak/1}
]

for {name, run} <- sections, chosen == [] or name in chosen do
  IO.puts("\n## #{name}")
  run.(options)
end
