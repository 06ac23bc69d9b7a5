// The chunked pipeline on SimGrid's S4U. peers.py compiles and runs it.
//
// Arguments: actors|dag CHUNKS QUEUES ENGINES UPLOAD_NS KERNEL_NS DOWNLOAD_NS REPEATS
// Prints the makespan in nanoseconds and the CPU seconds of one repeat, without start-up.
//
// The copy engines and the GPU are hosts that do a flop a nanosecond, each shared by what runs
// on it. Transfers need no routes that way, which spares SimGrid its network model.
// Each kernel fills the GPU, so kernels take it in turn: by a mutex, or by edges of the graph.

#include <simgrid/s4u.hpp>

#include <array>
#include <cstdio>
#include <ctime>
#include <string>
#include <vector>

namespace s4u = simgrid::s4u;

struct Stage {
  s4u::Host* host;
  double ns;
};
using Queues = std::vector<std::array<Stage, 3>>;

static void add_actors(const Queues& queues, size_t chunks) {
  s4u::MutexPtr gpu = s4u::Mutex::create();
  for (size_t queue = 0; queue < queues.size(); queue++)
    s4u::Actor::create("queue", queues[queue][0].host, [&queues, chunks, queue, gpu] {
      const auto& [upload, kernel, download] = queues[queue];
      for (size_t chunk = queue; chunk < chunks; chunk += queues.size()) {
        s4u::this_actor::execute(upload.ns);
        gpu->lock();
        s4u::this_actor::exec_init(kernel.ns)->set_host(kernel.host)->wait();
        gpu->unlock();
        s4u::this_actor::execute(download.ns);
      }
    });
}

static std::vector<s4u::ExecPtr> add_dag(const Queues& queues, size_t chunks) {
  std::vector<s4u::ExecPtr> commands;
  commands.reserve(3 * chunks);
  for (size_t chunk = 0; chunk < chunks; chunk++) {
    for (const Stage& stage : queues[chunk % queues.size()])
      commands.push_back(s4u::Exec::init()->set_flops_amount(stage.ns));
    const size_t upload = 3 * chunk, kernel = upload + 1, download = upload + 2;
    if (chunk >= queues.size())
      commands[download - 3 * queues.size()]->add_successor(commands[upload]);
    if (chunk > 0) commands[kernel - 3]->add_successor(commands[kernel]);
    commands[upload]->add_successor(commands[kernel]);
    commands[kernel]->add_successor(commands[download]);
  }
  for (size_t row = 0; row < commands.size(); row++)
    commands[row]->set_host(queues[row / 3 % queues.size()][row % 3].host);
  for (size_t chunk = 0; chunk < queues.size(); chunk++) commands[3 * chunk]->vetoable_start();
  return commands;
}

int main(int argc, char** argv) {
  s4u::Engine engine(&argc, argv);
  const bool as_dag = std::string(argv[1]) == "dag";
  const size_t chunks = std::stoul(argv[2]), queue_count = std::stoul(argv[3]);
  const size_t engine_count = std::stoul(argv[4]), repeats = std::stoul(argv[8]);

  s4u::NetZone* zone = s4u::create_full_zone("card");
  s4u::Host* gpu = zone->create_host("gpu", 1e9)->seal();
  std::vector<s4u::Host*> engines;
  for (size_t number = 0; number < engine_count; number++)
    engines.push_back(zone->create_host("dma" + std::to_string(number), 1e9)->seal());
  zone->seal();

  Queues queues;
  for (size_t queue = 0; queue < queue_count; queue++) {
    s4u::Host* dma = engines[queue % engine_count];
    queues.push_back(
        {{{dma, std::stod(argv[5])}, {gpu, std::stod(argv[6])}, {dma, std::stod(argv[7])}}});
  }

  const std::clock_t started = std::clock();
  for (size_t repeat = 0; repeat < repeats; repeat++) {
    std::vector<s4u::ExecPtr> commands;
    if (as_dag)
      commands = add_dag(queues, chunks);
    else
      add_actors(queues, chunks);
    engine.run();
  }
  const double cpu_s = double(std::clock() - started) / CLOCKS_PER_SEC;
  std::printf("%.0f %.9f\n", s4u::Engine::get_clock() * 1e9 / repeats, cpu_s / repeats);
}
