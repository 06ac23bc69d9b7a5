# The public names. Type checkers read this file, and so does lazy_loader at run time.
from .advice import advise as advise
from .calibration import calibrate as calibrate
from .comparison import Comparison as Comparison
from .comparison import compare as compare
from .comparison import gate as gate
from .describing import describe as describe
from .live import calibrate_live as calibrate_live
from .live import measure as measure
from .models.hardware.machine import Machine as Machine
from .models.hardware.machine import load_machine as load_machine
from .models.scenario import edit as edit
from .prediction import Prediction as Prediction
from .prediction import predict as predict
from .recording import record as record
from .reports import plot as plot
from .reports import report as report
from .sweeps.results import Results as Results
from .sweeps.results import load_results as load_results
from .sweeps.run import sweep as sweep
from .traces.annotations import annotate as annotate
from .traces.base.errors import InputError as InputError
from .traces.base.errors import SweepError as SweepError
from .traces.reading import read_trace as read_trace
from .traces.recorder.regions import region as region
from .traces.table.trace import Trace as Trace
from .traces.workloads import workload as workload
from .tuning.ranking import Tuning as Tuning
from .tuning.run import tune as tune

__version__: str
