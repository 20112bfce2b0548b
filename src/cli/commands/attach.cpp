// `launch` and `attach`, for a program that is never to be run again for a profile's sake.
#include <memory>

#include "capture/capture.hpp"
#include "capture/tracer/embedded_tracer.hpp"
#include "capture/tracer/jobs.hpp"
#include "cli/capturing.hpp"
#include "cli/commands.hpp"
#include "experiment/replay/advice.hpp"

namespace hotwarp::cli {

void add_launch_command(Command& root) {
  Command command = root.add_command("launch", "Run a server or a long job with the tracer dormant, for `attach`",
                                     "hotwarp launch -- python serve.py\n"
                                     "hotwarp launch --name train -- torchrun --nproc-per-node 8 train.py");
  const auto words = std::make_shared<std::vector<std::string>>();
  const auto name = std::make_shared<std::string>();
  command.option("program", "WORD", *words, "The program and its arguments, after --").required();
  command.option("--name", "NAME", *name, "The job's name (default: the program's, and a number)");
  command.on_run([words, name]() -> ExitStatus {
    if (capture::embedded_tracer().empty())
      throw Error("this hotwarp was built without its tracer", "Build it again with CUDA_HOME set to a CUDA toolkit.");
    capture::launch_job(*words, *name);
  });
}

void add_attach_command(Command& root) {
  Command command = root.add_command("attach", "Trace a window of a job that `launch` started, and leave it running",
                                     "hotwarp attach\nhotwarp attach train --steps 20 --output now");
  struct AttachArguments : CaptureArguments {
    std::string job;
    bool record = false, counters = false;
  };
  const auto arguments = std::make_shared<AttachArguments>();
  command.option("job", "JOB", arguments->job, "The job's name (default: the one that is running)");
  add_capture_options(command, *arguments);
  command.flag("--record", arguments->record,
               "Record launches of its hot kernels for `replay`, which holds the job meanwhile");
  command.flag("--counters", arguments->counters, "Also replay them for counters and accesses, on the job's GPU");
  command.on_run([arguments] {
    constexpr double kUsualWindowS = 5;
    const capture::Job job = capture::find_job(arguments->job);
    capture::CaptureOptions& options = arguments->capture;
    options.job = job.folder;
    options.without_recording = !arguments->record && !arguments->counters;
    options.program.command = job.command;
    if (!options.extent.ends_early()) options.extent.duration_s = kUsualWindowS;
    return capture_into_folder(*arguments, job.name, [&](capture::Session& session) {
      capture::capture_job(session, arguments->counters);
      experiment::try_advice(session);
      return std::nullopt;
    });
  });
}

}  // namespace hotwarp::cli
