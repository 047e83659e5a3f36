package splitplan.interop;

import java.util.Map;
import org.apache.hadoop.conf.Configured;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Counters;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.JobCounter;
import org.apache.hadoop.mapreduce.TaskCounter;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.map.TokenCounterMapper;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.mapreduce.lib.reduce.IntSumReducer;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;

/** An ordinary job that knows nothing of splitplan: {@code WordCount [-D...] INPUT OUTPUT}. */
public final class WordCount extends Configured implements Tool {
  private static final int REDUCERS = 2;

  public static void main(String[] args) throws Exception {
    System.exit(ToolRunner.run(new WordCount(), args));
  }

  @Override
  public int run(String[] args) throws Exception {
    Job job = Job.getInstance(getConf(), "word count");
    job.setMapperClass(TokenCounterMapper.class);
    job.setReducerClass(IntSumReducer.class);
    job.setNumReduceTasks(REDUCERS);
    job.setOutputKeyClass(Text.class);
    job.setOutputValueClass(IntWritable.class);
    FileInputFormat.setInputPaths(job, args[0]);
    FileOutputFormat.setOutputPath(job, new Path(args[1]));
    if (!job.waitForCompletion(false)) {
      System.err.println(job.getStatus().getFailureInfo());
      return 1;
    }
    Counters counters = job.getCounters();
    System.out.println(CommandLoop.JSON.writeValueAsString(Map.of(
        "id", job.getJobID().toString(),
        "maps", counters.findCounter(TaskCounter.SHUFFLED_MAPS).getValue() / REDUCERS,
        "launched_maps", counters.findCounter(JobCounter.TOTAL_LAUNCHED_MAPS).getValue(),
        "launched_reduces", counters.findCounter(JobCounter.TOTAL_LAUNCHED_REDUCES).getValue(),
        "conf", job.getConfiguration().getPropsWithPrefix(""))));
    return 0;
  }
}
